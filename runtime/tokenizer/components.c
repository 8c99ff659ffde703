/* The components that tokenizer.json describes. The class decides the pipeline, and the file picks
 * among its variants. A file that describes another pipeline is refused. */
#include <resolv.h>

#include "base/json_safe.h"
#include "runtime/tokenizer/internal.h"

bool components_refuse(const char *name, const json_t *value, Error *error) {
    AUTO_FREE char *shown = json_safe_dump(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    const char *type = json_string_value(json_object_get(value, "type"));
    return error_set(error, STATUS_INVALID, "unsupported %s%s%s: %.200s", name, type ? " " : "",
                     type ? type : "", shown ? shown : "null");
}

static bool is_absent(const json_t *value) {
    return !value || json_is_null(value);
}

static bool is_unset(const json_t *value) {
    return is_absent(value) || json_is_false(value) ||
           (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_number(value) && json_number_value(value) == 0);
}

const json_t *components_step(const json_t *component, const char *key, size_t index) {
    if (json_member_is(component, "type", "Sequence"))
        return json_array_get(json_object_get(component, key), index);
    return index == 0 && !is_absent(component) ? component : NULL;
}

bool components_check_model(const TokenizerClass *class, json_t *model, Error *error) {
    static const char *const OPTIONS[] = {"dropout", "continuing_subword_prefix",
                                          "end_of_word_suffix"};
    json_t *type = json_object_get(model, "type");
    if (type && !json_member_is(model, "type", class->pipeline->model_type))
        return components_refuse("model type", type, error);
    if (json_flag(model, "byte_fallback") && class->pipeline != &UNIGRAM_PIPELINE)
        return error_set(error, STATUS_INVALID,
                         "unsupported byte_fallback in a BPE model: tokenizers of Llama 2's kind "
                         "are not supported");
    if (json_flag(model, "ignore_merges") && class->pipeline != &BYTE_LEVEL_PIPELINE)
        return components_refuse("ignore_merges", json_true(), error);
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        if (!is_unset(json_object_get(model, OPTIONS[i])))
            return components_refuse(OPTIONS[i], json_object_get(model, OPTIONS[i]), error);
    return true;
}

static bool load_charsmap(Charsmap *charsmap, const json_t *base64, Error *error) {
    Span text = span_of_json(base64);
    if (text.bytes == 0)
        return true;
    AUTO_FREE char *blob = memory_alloc(text.bytes, 1, error);
    if (!blob)
        return false;
    int bytes = b64_pton(text.data, (unsigned char *)blob, text.bytes);
    if (bytes < 0)
        return error_set(error, STATUS_INVALID, "precompiled_charsmap is not base64");
    return charsmap_load(charsmap, (Span){blob, bytes}, error);
}

static bool load_normalizer_step(Tokenizer *tokenizer, const json_t *step, Error *error) {
    Charsmap *charsmap = &tokenizer->charsmap;
    if (tokenizer->class->pipeline == &BYTE_LEVEL_PIPELINE) {
        tokenizer->composes = json_member_is(step, "type", "NFC");
        return tokenizer->composes || components_refuse("normalizer", step, error);
    }
    if (json_member_is(step, "type", "Precompiled") && !charsmap->units)
        return load_charsmap(charsmap, json_object_get(step, "precompiled_charsmap"), error);
    /* Versions of Transformers have written the handling of spaces in several ways. */
    bool handles_spaces = json_member_is(step, "type", "Strip") ||
                          (json_member_is(step, "type", "Replace") &&
                           json_member_is(json_object_get(step, "pattern"), "Regex", " {2,}"));
    return handles_spaces || components_refuse("normalizer", step, error);
}

static bool load_normalizer(Tokenizer *tokenizer, const json_t *normalizer, Error *error) {
    const json_t *step;
    for (size_t i = 0; (step = components_step(normalizer, "normalizers", i)); i++)
        if (!load_normalizer_step(tokenizer, step, error))
            return false;
    return true;
}

/* Transformers 4 saved T5's with the scheme "first", which Transformers 5 overrides. */
static bool is_metaspace(const TokenizerClass *class, const json_t *step) {
    return json_member_is(step, "type", "Metaspace") &&
           json_member_is(step, "replacement", "\u2581") &&
           !json_is_false(json_object_get(step, "add_prefix_space")) &&
           !json_is_false(json_object_get(step, "split")) &&
           (!json_object_get(step, "prepend_scheme") ||
            json_member_is(step, "prepend_scheme", "always") ||
            (class->drops_white_space && json_member_is(step, "prepend_scheme", "first")));
}

static bool is_byte_level(const json_t *step, bool uses_pattern) {
    return json_member_is(step, "type", "ByteLevel") &&
           json_is_false(json_object_get(step, "use_regex")) != uses_pattern;
}

/* Whether this step may come before the last one. */
static bool load_first_splitter(Tokenizer *tokenizer, const json_t *step) {
    if (tokenizer->class->pipeline != &BYTE_LEVEL_PIPELINE)
        return tokenizer->drops_white_space = json_member_is(step, "type", "WhitespaceSplit") &&
                                              tokenizer->class->pipeline == &UNIGRAM_PIPELINE;
    if (json_member_is(step, "type", "Digits"))
        return tokenizer->isolates_digits = json_flag(step, "individual_digits");
    tokenizer->words =
        word_pattern_find(span_of_json(json_object_get(json_object_get(step, "pattern"), "Regex")));
    return tokenizer->words && json_member_is(step, "type", "Split") &&
           json_member_is(step, "behavior", "Isolated") && !json_flag(step, "invert");
}

static bool load_last_splitter(Tokenizer *tokenizer, const json_t *step, bool after_pattern) {
    if (tokenizer->class->pipeline != &BYTE_LEVEL_PIPELINE)
        return is_metaspace(tokenizer->class, step);
    if (!after_pattern)
        tokenizer->words = &GPT2_WORDS;
    if (!tokenizer->class->words)
        tokenizer->add_prefix_space = json_flag(step, "add_prefix_space");
    return is_byte_level(step, !after_pattern);
}

static bool load_splitter(Tokenizer *tokenizer, const json_t *splitter, Error *error) {
    const json_t *steps[3];
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        steps[i] = components_step(splitter, "pretokenizers", i);
    const json_t *first = steps[1] ? steps[0] : NULL, *last = steps[1] ?: steps[0];
    if (first && !load_first_splitter(tokenizer, first))
        return components_refuse("pre_tokenizer", first, error);
    if (!load_last_splitter(tokenizer, last, json_member_is(first, "type", "Split")))
        return components_refuse("pre_tokenizer", last, error);
    return !steps[2] || components_refuse("pre_tokenizer", steps[2], error);
}

static bool check_decoder(const TokenizerClass *class, const json_t *decoder, Error *error) {
    bool fits = class->pipeline == &BYTE_LEVEL_PIPELINE
                    ? json_member_is(decoder, "type", "ByteLevel")
                    : is_metaspace(class, decoder);
    return fits || components_refuse("decoder", decoder, error);
}

bool components_load(Tokenizer *tokenizer, json_t *root, json_t *model, Error *error) {
    const TokenizerClass *class = tokenizer->class;
    if (json_flag(model, "ignore_merges"))
        tokenizer->whole_word_count = tokenizer->vocabulary.id_count;
    return load_normalizer(tokenizer, json_object_get(root, "normalizer"), error) &&
           load_splitter(tokenizer, json_object_get(root, "pre_tokenizer"), error) &&
           check_decoder(class, json_object_get(root, "decoder"), error) &&
           (class->input.count > 1 ||
            post_processor_load(tokenizer, json_object_get(root, "post_processor"), error));
}
