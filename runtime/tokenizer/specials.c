/* Gathers the tokens that are not ordinary pieces, from the places where Transformers keeps them.
 */
#include <fnmatch.h>

#include "base/c_locale.h"
#include "runtime/tokenizer/internal.h"

enum { NEXT_FREE_ID = -1 };
enum { USUAL_SENTINELS = 100, MAX_SENTINELS = 10000 };

typedef struct {
    int64_t id;
    bool special, normalized, lstrip, rstrip;
} Traits;

typedef struct {
    Tokenizer *tokenizer;
    Vocabulary seen; /* the added tokens so far */
    TokenList special_ids;
    bool as_pieces; /* new tokens join the unigram model */
    Error *error;
} Gathering;

static bool add_pattern(Tokenizer *tokenizer, Span text, Traits traits, Error *error) {
    AddedToken token = {traits.id, traits.lstrip, traits.rstrip};
    if (!traits.normalized)
        return added_tokens_add(&tokenizer->raw_tokens, text, token, error);
    AUTO_BUFFER pattern = {0};
    return text_normalize(tokenizer, text, &pattern, error) &&
           added_tokens_add(&tokenizer->normalized_tokens, buffer_span(&pattern), token, error);
}

static bool add_new(Gathering *gathering, Span text, int64_t id) {
    Tokenizer *tokenizer = gathering->tokenizer;
    if (gathering->as_pieces && (size_t)id == tokenizer->unigram.count)
        return unigram_add(&tokenizer->unigram, &tokenizer->vocabulary, text, 0, gathering->error);
    return vocabulary_add(&tokenizer->vocabulary, text, id, gathering->error);
}

/* The first mention of a token decides how it is matched. Any mention can make it special. */
static bool add_token(Gathering *gathering, Span text, Traits traits) {
    Vocabulary *vocabulary = &gathering->tokenizer->vocabulary;
    Error *error = gathering->error;
    int32_t known = vocabulary_find(vocabulary, text);
    if (known >= 0 || traits.id == NEXT_FREE_ID)
        traits.id = known >= 0 ? known : (int64_t)vocabulary->id_count;
    if ((known < 0 && !add_new(gathering, text, traits.id)) ||
        (traits.special && !token_list_push(&gathering->special_ids, traits.id, error)))
        return false;
    return vocabulary_find(&gathering->seen, text) >= 0 ||
           (vocabulary_add(&gathering->seen, text, gathering->seen.id_count, error) &&
            add_pattern(gathering->tokenizer, text, traits, error));
}

static Span content_of(const json_t *token) {
    return span_of_json(json_is_object(token) ? json_object_get(token, "content") : token);
}

/* `token` is a string, which takes `traits` as they are, or an object with its own. */
static bool add_described(Gathering *gathering, const json_t *token, Traits traits) {
    Span text = content_of(token);
    if (text.bytes == 0)
        return error_set(gathering->error, STATUS_INVALID, "a token has no content");
    if (json_flag(token, "single_word"))
        return error_set(gathering->error, STATUS_INVALID, "single_word is unsupported: \"%.*s\"",
                         SPAN_SHOWN(text));
    if (json_is_object(token)) {
        const json_t *normalized = json_object_get(token, "normalized");
        traits.special |= json_flag(token, "special");
        traits.normalized = normalized ? json_is_true(normalized) : !traits.special;
        traits.lstrip = json_flag(token, "lstrip");
        traits.rstrip = json_flag(token, "rstrip");
    }
    return add_token(gathering, text, traits);
}

static bool read_id(double number, int64_t *id, Error *error) {
    if (!(number >= 0 && number <= INT32_MAX))
        return error_set(error, STATUS_INVALID, "%g is not a token id", number);
    *id = (int64_t)number;
    return true;
}

static double number_or_negative(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : -1;
}

/* tokenizer_config.json's added_tokens_decoder: {id: token}. */
static bool add_by_id(Gathering *gathering, json_t *tokens) {
    const char *key;
    json_t *token;
    json_object_foreach (tokens, key, token) {
        char *end;
        double number = strtod(key, &end);
        Traits traits = {0};
        if (!read_id(*end ? -1 : number, &traits.id, gathering->error) ||
            !add_described(gathering, token, traits))
            return false;
    }
    return true;
}

/* tokenizer.json's added_tokens: [token with an id]. */
static bool add_listed(Gathering *gathering, const json_t *tokens) {
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        Traits traits = {0};
        if (!read_id(number_or_negative(json_object_get(token, "id")), &traits.id,
                     gathering->error) ||
            !add_described(gathering, token, traits))
            return false;
    }
    return true;
}

/* added_tokens.json: {text: id}. */
static bool add_by_text(Gathering *gathering, const Sources *sources) {
    json_auto_t *tokens = sources_read_object(sources, "added_tokens.json", gathering->error);
    const char *text;
    json_t *id;
    json_object_foreach (tokens, text, id) {
        Traits traits = {.normalized = true};
        if (!read_id(number_or_negative(id), &traits.id, gathering->error) ||
            !add_token(gathering, span_of(text), traits))
            return false;
    }
    return tokens != NULL;
}

static bool add_numbered(Gathering *gathering, const Sources *sources) {
    json_t *by_id = json_object_get(sources->config, "added_tokens_decoder");
    if (!by_id)
        return add_listed(gathering, sources->added_tokens) && add_by_text(gathering, sources);
    const TokenizerClass *class = gathering->tokenizer->class;
    bool file_decides = class->pipeline == &BYTE_LEVEL_PIPELINE && !class->words;
    return add_by_id(gathering, by_id) &&
           (!file_decides || add_listed(gathering, sources->added_tokens));
}

/* Where the files lack them, they follow the pieces, last first. */
static bool add_sentinels(Gathering *gathering, const json_t *config) {
    const json_t *given = json_object_get(config, "extra_ids");
    double count = given ? number_or_negative(given) : USUAL_SENTINELS;
    if (count < 0 || count > MAX_SENTINELS)
        return error_set(gathering->error, STATUS_INVALID,
                         "extra_ids must be a number from 0 to %d", MAX_SENTINELS);
    for (int i = (int)count - 1; i >= 0; i--) {
        AUTO_FREE char *token = memory_printf(gathering->error, "<extra_id_%d>", i);
        if (!token || !add_token(gathering, span_of(token), (Traits){NEXT_FREE_ID, true}))
            return false;
    }
    return true;
}

static bool add_extra(Gathering *gathering, const json_t *config) {
    static const char *const KEYS[] = {"extra_special_tokens", "additional_special_tokens"};
    for (size_t key = 0; key < COUNT_OF(KEYS); key++) {
        const json_t *tokens = json_object_get(config, KEYS[key]);
        for (size_t i = 0; i < json_array_size(tokens); i++)
            if (!add_described(gathering, json_array_get(tokens, i), (Traits){NEXT_FREE_ID, true}))
                return false;
    }
    return true;
}

/* The class's codes are special wherever the files have them. If the files have none at all, the
 * codes follow the pieces, where the models were trained with them. */
static bool add_codes(Gathering *gathering, const Languages *languages, bool only_known) {
    for (const char *code = languages->codes; *code; code += strspn(code, " ")) {
        int bytes = (int)strcspn(code, " ");
        AUTO_FREE char *token = memory_printf(gathering->error, "%s%.*s%s", languages->affix, bytes,
                                              code, languages->affix);
        if (!token)
            return false;
        bool known = vocabulary_find(&gathering->tokenizer->vocabulary, span_of(token)) >= 0;
        if ((known || !only_known) &&
            !add_token(gathering, span_of(token), (Traits){NEXT_FREE_ID, true}))
            return false;
        code += bytes;
    }
    return true;
}

static bool list_language(Tokenizer *tokenizer, int32_t id, Error *error) {
    for (size_t i = 0; i < tokenizer->language_count; i++)
        if (tokenizer->languages[i].id == id) /* the files mention most tokens more than once */
            return true;
    const Languages *languages = tokenizer->class->languages;
    Span piece = vocabulary_piece(&tokenizer->vocabulary, id);
    AUTO_FREE char *token = memory_printf(error, "%.*s", (int)piece.bytes, piece.data);
    if (!token || fnmatch(languages->shape, token, 0) != 0)
        return token != NULL;
    if (!tokenizer_check_language_count(tokenizer->language_count + 1, error) ||
        !memory_reserve(&tokenizer->languages, &tokenizer->language_capacity,
                        tokenizer->language_count + 1, sizeof(Language), error))
        return false;
    size_t affix_bytes = strlen(languages->affix);
    char *code =
        memory_printf(error, "%.*s", (int)(strlen(token) - 2 * affix_bytes), token + affix_bytes);
    if (code)
        tokenizer->languages[tokenizer->language_count++] = (Language){code, id};
    return code != NULL;
}

static bool list_languages(Gathering *gathering) {
    USE_C_LOCALE; /* for the ranges in fnmatch */
    for (size_t i = 0; i < gathering->special_ids.count; i++)
        if (!list_language(gathering->tokenizer, gathering->special_ids.ids[i], gathering->error))
            return false;
    return true;
}

static bool add_languages(Gathering *gathering, const json_t *config) {
    Tokenizer *tokenizer = gathering->tokenizer;
    const Languages *languages = tokenizer->class->languages;
    if (!languages)
        return true;
    const char *source = json_string_value(json_object_get(config, "src_lang"));
    tokenizer->default_language =
        memory_printf(gathering->error, "%s", source ? source : languages->default_code);
    return tokenizer->default_language && add_codes(gathering, languages, true) &&
           list_languages(gathering) &&
           (tokenizer->language_count > 0 ||
            (add_codes(gathering, languages, false) && list_languages(gathering)));
}

static bool add_named(Gathering *gathering, const json_t *config) {
    static const char *const KEYS[SLOT_NAMED_COUNT] = {
        [SLOT_BOS] = "bos_token",  [SLOT_EOS] = "eos_token", [SLOT_UNK] = "unk_token",
        [SLOT_SEP] = "sep_token",  [SLOT_PAD] = "pad_token", [SLOT_CLS] = "cls_token",
        [SLOT_MASK] = "mask_token"};
    Tokenizer *tokenizer = gathering->tokenizer;
    for (int slot = 0; slot < SLOT_NAMED_COUNT; slot++) {
        const json_t *token = json_object_get(config, KEYS[slot]);
        const char *usual = tokenizer->class->specials[slot];
        bool named = content_of(token).bytes > 0;
        bool unset = json_is_null(token) && tokenizer->class->input.count == 1;
        if (!named && (!usual || unset))
            continue;
        bool strips = slot == SLOT_MASK && tokenizer->class->mask_strips;
        Traits traits = {NEXT_FREE_ID, .special = true,
                         .normalized = strips && tokenizer->class->mask_normalized,
                         .lstrip = strips};
        Span text = named ? content_of(token) : span_of(usual);
        if (!(named ? add_described(gathering, token, traits) : add_token(gathering, text, traits)))
            return false;
        tokenizer->slot_ids[slot] = vocabulary_find(&tokenizer->vocabulary, text);
    }
    return true;
}

/* The tokens that the class puts after a unigram model's pieces keep their places, whatever else
 * the config lists and in whichever order. */
static bool complete_unigram(Gathering *gathering, const json_t *config) {
    Tokenizer *tokenizer = gathering->tokenizer;
    const TokenizerClass *class = tokenizer->class;
    if (class->pipeline != &UNIGRAM_PIPELINE)
        return true;
    gathering->as_pieces = true;
    bool ok = (!class->sentinels || add_sentinels(gathering, config)) &&
              (!class->languages || add_codes(gathering, class->languages, false)) &&
              add_named(gathering, config);
    gathering->as_pieces = false;
    return ok && unigram_index(&tokenizer->unigram, &tokenizer->vocabulary, gathering->error);
}

static bool mark_specials(Gathering *gathering) {
    Tokenizer *tokenizer = gathering->tokenizer;
    tokenizer->special =
        memory_alloc(tokenizer->vocabulary.id_count, sizeof(bool), gathering->error);
    for (size_t i = 0; tokenizer->special && i < gathering->special_ids.count; i++)
        tokenizer->special[gathering->special_ids.ids[i]] = true;
    return tokenizer->special != NULL;
}

bool specials_load(Tokenizer *tokenizer, const Sources *sources, Error *error) {
    Gathering gathering = {tokenizer, .error = error};
    bool ok = add_numbered(&gathering, sources) && complete_unigram(&gathering, sources->config) &&
              add_extra(&gathering, sources->config) &&
              add_languages(&gathering, sources->config) &&
              add_named(&gathering, sources->config) && mark_specials(&gathering);
    vocabulary_free(&gathering.seen);
    free(gathering.special_ids.ids);
    return ok || error_wrap(error, "the added tokens of %s", repository_name(sources->repository));
}
