/* A tokenizer's life: choosing its class, loading it, and its memory. */
#include <malloc.h>

#include "runtime/tokenizer/internal.h"

static bool read_config(Sources *sources, Error *error) {
    if (!(sources->config = sources_read_object(sources, "tokenizer_config.json", error)))
        return false;
    if (json_flag(sources->config, "split_special_tokens"))
        return error_set(error, STATUS_INVALID,
                         "tokenizer_config.json: split_special_tokens is unsupported");
    if (json_object_get(sources->config, "added_tokens_decoder"))
        return true;
    json_auto_t *specials = sources_read_object(sources, "special_tokens_map.json", error);
    return specials &&
           (json_object_update(sources->config, specials) == 0 || memory_exhausted(error));
}

static bool parse_chat_template(Tokenizer *tokenizer, Sources *sources, Span contents,
                                Error *error) {
    (void)tokenizer;
    AUTO_BUFFER text = {0}; /* Jinja reads every kind of line end as a line feed */
    return text_check(contents, error) &&
           buffer_append_replacing(&text, contents, span_of("\r\n"), span_of("\n"), error) &&
           (json_object_set_new(sources->config, "chat_template",
                                json_stringn(buffer_span(&text).data, text.bytes)) == 0 ||
            memory_exhausted(error));
}

static const char *class_named_in(const json_t *config) {
    return json_string_value(json_object_get(config, "tokenizer_class"));
}

static const TokenizerClass *choose_class(const Sources *sources, const char *default_class,
                                          Error *error) {
    if (class_named_in(sources->config))
        return tokenizer_class_find(class_named_in(sources->config), error);
    json_auto_t *model = sources_read_object(sources, "config.json", error);
    if (!model)
        return NULL;
    if (class_named_in(model) || default_class)
        return tokenizer_class_find(class_named_in(model) ?: default_class, error);
    if (json_object_get(model, "model_type") && !json_member_is(model, "model_type", "m2m_100"))
        return tokenizer_class_find("TokenizersBackend", error);
    AUTO_FREE char *json = NULL;
    AUTO_FREE char *vocab = NULL;
    if (!repository_find(sources->repository, "tokenizer.json", &json, error) ||
        (!json && !repository_find(sources->repository, "vocab.json", &vocab, error)))
        return NULL;
    return tokenizer_class_find(vocab ? "M2M100Tokenizer" : "NllbTokenizer", error);
}

static bool load(Tokenizer *tokenizer, Sources *sources, const char *default_class, Error *error) {
    if (!read_config(sources, error))
        return false;
    const TokenizerClass *class = tokenizer->class = choose_class(sources, default_class, error);
    if (!class)
        return false;
    bool legacy = class->legacy_input.count > 0 && json_flag(sources->config, "legacy_behaviour");
    tokenizer->input = legacy ? class->legacy_input : class->input;
    tokenizer->config = json_incref(sources->config);
    bool found;
    return class->pipeline->load(tokenizer, sources, error) &&
           specials_load(tokenizer, sources, error) && post_processor_check(tokenizer, error) &&
           (!class->chats || sources_parse(sources, "chat_template.jinja", parse_chat_template,
                                           tokenizer, &found, error));
}

Tokenizer *tokenizer_open(Repository *repository, const char *default_class, Error *error) {
    Tokenizer *tokenizer = memory_alloc(1, sizeof *tokenizer, error);
    Sources sources = {repository};
    if (tokenizer && !load(tokenizer, &sources, default_class, error)) {
        tokenizer_close(tokenizer);
        tokenizer = NULL;
    }
    json_decref(sources.config);
    json_decref(sources.added_tokens);
    malloc_trim(0);
    return tokenizer;
}

void tokenizer_close(Tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    json_decref(tokenizer->config);
    vocabulary_free(&tokenizer->vocabulary);
    free(tokenizer->special);
    added_tokens_free(&tokenizer->raw_tokens);
    added_tokens_free(&tokenizer->normalized_tokens);
    charsmap_free(&tokenizer->charsmap);
    for (size_t i = 0; i < tokenizer->language_count; i++)
        free(tokenizer->languages[i].code);
    free(tokenizer->languages);
    free(tokenizer->default_language);
    unigram_free(&tokenizer->unigram);
    bpe_free(&tokenizer->bpe);
    sentencepiece_destroy(tokenizer->sentencepiece);
    sentencepiece_destroy(tokenizer->target_sentencepiece);
    free(tokenizer);
}

/* Measured peaks per token: 245 bytes for M2M100, 180 for a tokenizer.json of NLLB's size as
 * Transformers 5 writes it, and 110 for one of MADLAD's. The fixed part covers ICU's tables and the
 * charsmap. */
size_t tokenizer_host_bytes(int vocabulary) {
    return 16 * MIB + (size_t)vocabulary * 300;
}
