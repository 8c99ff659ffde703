#include "runtime/decode/generation.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/model/config_value.h"

enum { DEFAULT_NEW_TOKENS = 20 };

/* The settings that users can override. The option's range validates the checkpoint's value too. */
static const struct {
    const char *key;
    OptionId option;
    size_t offset;
} settings[] = {
    {"num_beams", OPTION_BEAMS, offsetof(Generation, beams)},
    {"max_new_tokens", OPTION_MAX_NEW_TOKENS, offsetof(Generation, max_new_tokens)},
    {"min_new_tokens", OPTION_MIN_NEW_TOKENS, offsetof(Generation, min_new_tokens)},
    {"length_penalty", OPTION_LENGTH_PENALTY, offsetof(Generation, length_penalty)},
    {"no_repeat_ngram_size", OPTION_NO_REPEAT_NGRAM, offsetof(Generation, no_repeat_ngram)},
    {"repetition_penalty", OPTION_REPETITION_PENALTY, offsetof(Generation, repetition_penalty)},
    {"temperature", OPTION_TEMPERATURE, offsetof(Generation, temperature)},
    {"top_k", OPTION_TOP_K, offsetof(Generation, top_k)},
    {"top_p", OPTION_TOP_P, offsetof(Generation, top_p)},
};

/* Settings of Transformers that change the output, each with the value that turns it off. */
static const struct {
    const char *key;
    double neutral;
} unsupported[] = {
    {"num_beam_groups", 1}, {"diversity_penalty", 0},
    {"penalty_alpha", 0},   {"typical_p", 1},
    {"min_p", 0},           {"epsilon_cutoff", 0},
    {"eta_cutoff", 0},      {"encoder_repetition_penalty", 1},
    {"sequence_bias", 0},   {"encoder_no_repeat_ngram_size", 0},
    {"force_words_ids", 0}, {"begin_suppress_tokens", 0},
    {"guidance_scale", 1},  {"exponential_decay_length_penalty", 0},
    {"stop_strings", 0},    {"top_h", 0},
    {"constraints", 0},     {"dola_layers", 0},
    {"token_healing", 0},   {"watermarking_config", 0},
};

static const json_t *given(const json_t *config, const char *key) {
    const json_t *value = json_object_get(config, key);
    return json_is_null(value) ? NULL : value;
}

static void store_setting(Generation *generation, size_t index, double number) {
    void *field = (char *)generation + settings[index].offset;
    if (option_table[settings[index].option].kind == VALUE_REAL)
        *(float *)field = (float)number;
    else
        *(int *)field = (int)number;
}

static bool check_number(const json_t *value, const char *key, bool whole, double least,
                         double most, Error *error) {
    double number = json_number_value(value);
    if (json_is_number(value) && number >= least && number <= most &&
        (!whole || number == floor(number)))
        return true;
    return config_value_refuse(value, error, "%s must be a %snumber from %.10g to %.10g", key,
                               whole ? "whole " : "", least, most);
}

static bool read_whole(const json_t *value, const char *key, int most, int *field, Error *error) {
    if (value && !check_number(value, key, true, 0, most, error))
        return false;
    *field = value ? (int)json_number_value(value) : *field;
    return true;
}

static bool read_flag(const json_t *config, const char *key, bool *flag, Error *error) {
    const json_t *value = given(config, key);
    *flag = json_is_true(value);
    return !value || json_is_boolean(value) ||
           config_value_refuse(value, error, "%s must be true or false", key);
}

static bool read_early_stopping(const json_t *config, EarlyStopping *stopping, Error *error) {
    const json_t *value = given(config, "early_stopping");
    bool never = strcmp(json_string_value(value) ?: "", "never") == 0;
    *stopping = never                 ? STOP_WHEN_IMPOSSIBLE
                : json_is_true(value) ? STOP_WHEN_FULL
                                      : STOP_WHEN_UNLIKELY;
    return !value || never || json_is_boolean(value) ||
           config_value_refuse(value, error, "early_stopping must be true, false or \"never\"");
}

/* Transformers takes a token or a list of tokens in most places. */
static bool read_tokens(const json_t *value, const char *key, int vocabulary, int32_t *tokens,
                        int capacity, int *count, Error *error) {
    size_t length = json_is_array(value) ? json_array_size(value) : value != NULL;
    if (length > (size_t)MAX(capacity, 0))
        return error_set(error, STATUS_INVALID, "%s lists more tokens than are supported", key);
    for (*count = 0; *count < (int)length; ++*count)
        if (!read_whole(json_is_array(value) ? json_array_get(value, *count) : value, key,
                        vocabulary - 1, &tokens[*count], error))
            return false;
    return true;
}

static bool read_banned(const json_t *config, const char *key, int vocabulary, bool spares_end,
                        Generation *generation, Error *error) {
    const json_t *list = given(config, key);
    if (list && !json_is_array(list))
        return error_set(error, STATUS_INVALID, "%s must be a list", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int32_t *entry = &generation->banned[generation->banned_words];
        int length, room = MAX_BANNED_WORDS - generation->banned_words - 2;
        if (!read_tokens(json_array_get(list, i), key, vocabulary, entry + 1, room, &length, error))
            return false;
        if (!length || (spares_end && length == 1 && generation_is_end(generation, entry[1])))
            continue;
        entry[0] = length;
        generation->banned_words += 1 + length;
    }
    return true;
}

static bool read_special_tokens(const json_t *config, const Description *model,
                                Generation *generation, Error *error) {
    /* Small models are often saved with a family's default end token, which they cannot emit. */
    const struct {
        const char *key;
        int *field;
    } keys[] = {{"bos_token_id", &generation->start_token},
                {"decoder_start_token_id", &generation->start_token},
                {"forced_bos_token_id", &generation->forced_first},
                {"forced_eos_token_id", &generation->forced_last}};
    int count, vocabulary = model->vocabulary;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!read_tokens(given(config, keys[i].key), keys[i].key, i ? vocabulary : INT_MAX,
                         keys[i].field, 1, &count, error))
            return false;
    if (generation->start_token >= vocabulary)
        generation->start_token = UNSET;
    if (model->encoder.layers && generation->start_token == UNSET)
        return error_set(error, STATUS_INVALID, "decoder_start_token_id is missing");
    int32_t ends[MAX_END_TOKENS];
    if (!read_tokens(given(config, "eos_token_id"), "eos_token_id", INT_MAX, ends, MAX_END_TOKENS,
                     &count, error))
        return false;
    for (int i = 0; i < count; i++)
        if (ends[i] < vocabulary)
            generation->end_tokens[generation->end_count++] = ends[i];
    return read_banned(config, "bad_words_ids", vocabulary, true, generation, error) &&
           read_banned(config, "suppress_tokens", vocabulary, false, generation, error);
}

static bool refuse_unsupported(const json_t *config, Error *error) {
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        const json_t *value = given(config, unsupported[i].key);
        bool neutral =
            !value || json_is_false(value) || (json_is_array(value) && !json_array_size(value)) ||
            (json_is_number(value) && json_number_value(value) == unsupported[i].neutral);
        if (!neutral)
            return error_set(error, STATUS_INVALID, "%s is not supported", unsupported[i].key);
    }
    return true;
}

bool generation_read(const json_t *config, const Description *model, Generation *generation,
                     Error *error) {
    *generation = (Generation){.beams = 1,
                               .max_length = UNSET,
                               .max_new_tokens = UNSET,
                               .min_new_tokens = UNSET,
                               .length_penalty = 1,
                               .repetition_penalty = 1,
                               .temperature = 1,
                               .top_p = 1,
                               .top_k = 50,
                               .start_token = UNSET,
                               .forced_first = UNSET,
                               .forced_last = UNSET};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const OptionSpec *spec = &option_table[settings[i].option];
        const json_t *value = given(config, settings[i].key);
        if (!value)
            continue;
        if (!check_number(value, settings[i].key, spec->kind != VALUE_REAL, spec->least, spec->most,
                          error))
            return false;
        store_setting(generation, i, json_number_value(value));
    }
    return read_whole(given(config, "max_length"), "max_length", INT_MAX, &generation->max_length,
                      error) &&
           read_whole(given(config, "min_length"), "min_length", INT_MAX, &generation->min_length,
                      error) &&
           read_flag(config, "do_sample", &generation->sample, error) &&
           read_flag(config, "renormalize_logits", &generation->renormalize, error) &&
           read_early_stopping(config, &generation->early_stopping, error) &&
           read_special_tokens(config, model, generation, error) &&
           refuse_unsupported(config, error);
}

bool generation_apply_options(Generation *generation, const Options *options, Error *error) {
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (options->texts[settings[i].option])
            store_setting(generation, i, options->numbers[settings[i].option]);
    generation->early_stopping =
        (EarlyStopping)options_number(options, OPTION_EARLY_STOPPING, generation->early_stopping);
    generation->sample = generation->temperature > 0 &&
                         (generation->sample || options->texts[OPTION_TEMPERATURE] ||
                          options->texts[OPTION_TOP_K] || options->texts[OPTION_TOP_P]);
    if (generation_candidates(generation) > MAX_CANDIDATES)
        return error_set(error, STATUS_INVALID, "with %d end tokens, at most %d beams are possible",
                         generation->end_count, MAX_CANDIDATES / (1 + generation->end_count));
    return true;
}

int generation_max_length(const Generation *generation, const Description *model,
                          int prompt_length) {
    /* The last token is never read back, so it needs no position. */
    int most = model->positions + 1;
    if (generation->max_new_tokens != UNSET)
        return MIN(prompt_length + generation->max_new_tokens, most);
    if (generation->max_length != UNSET)
        return MIN(generation->max_length, most);
    return MAX(MIN(prompt_length + DEFAULT_NEW_TOKENS, model->positions), prompt_length + 1);
}

int generation_candidates(const Generation *generation) {
    /* Enough that a full set of beams runs on even if each of them also ends here. */
    return generation->beams == 1 ? 1 : generation->beams * MAX(2, 1 + generation->end_count);
}

bool generation_is_end(const Generation *generation, int32_t token) {
    for (int i = 0; i < generation->end_count; i++)
        if (generation->end_tokens[i] == token)
            return true;
    return false;
}
