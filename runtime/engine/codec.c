#include "runtime/engine/codec.h"

#include "base/memory.h"
#include "runtime/engine/boundary.h"

static bool find_language(const Codec *codec, const Options *options, OptionId id, int32_t *token,
                          Error *error) {
    *token = UNSET;
    if (!options->texts[id])
        return true;
    if (!tokenizer_has_languages(codec->tokenizer))
        return error_set(error, STATUS_INVALID,
                         "%s has no language codes; use `generate`, without --from and --to",
                         options->texts[OPTION_MODEL]);
    return tokenizer_language(codec->tokenizer, options->texts[id], token, error) ||
           error_wrap(error, "--%s", option_table[id].name);
}

bool codec_open(Codec *codec, const Blueprint *blueprint, const Options *options, Error *error) {
    const char *default_class = description_tokenizer_class(&blueprint->program->description);
    codec->tokenizer = tokenizer_open(blueprint->repository, default_class, error);
    return codec->tokenizer &&
           find_language(codec, options, OPTION_FROM, &codec->source_language, error) &&
           find_language(codec, options, OPTION_TO, &codec->target_language, error);
}

void codec_close(Codec *codec) {
    if (codec->tokenizer)
        tokenizer_close(codec->tokenizer);
}

bool codec_encode(const Codec *codec, LayerspanText text, TokenList *tokens, Error *error) {
    if (text.bytes > LAYERSPAN_MAX_TEXT_BYTES)
        return error_set(error, STATUS_INVALID, "the text is longer than the limit of %s",
                         size_text(LAYERSPAN_MAX_TEXT_BYTES).text);
    if (memchr(text.data, '\0', text.bytes))
        return error_set(error, STATUS_INVALID,
                         "the text holds NUL bytes, as UTF-16 does; save it as UTF-8");
    return tokenizer_encode(codec->tokenizer, text.data, text.bytes, codec->source_language, tokens,
                            error);
}

LayerspanTokenizer *layerspan_tokenizer_create(const LayerspanOptions *options,
                                               const LayerspanProgress *progress,
                                               LayerspanError *published) {
    Error error;
    Codec *codec = memory_alloc(1, sizeof *codec, &error);
    if (!codec)
        return publish_error(&error, published);
    Blueprint blueprint;
    Reporter reporter = reporter_for(progress);
    bool ok = blueprint_open(&blueprint, options, &reporter, &error) &&
              codec_open(codec, &blueprint, options, &error);
    blueprint_close(&blueprint);
    if (ok)
        return codec;
    layerspan_tokenizer_destroy(codec);
    return publish_error(&error, published);
}

void layerspan_tokenizer_destroy(LayerspanTokenizer *codec) {
    if (codec)
        codec_close(codec);
    free(codec);
}

bool layerspan_tokenize(const LayerspanTokenizer *codec, LayerspanText text, int32_t **ids,
                        size_t *count, LayerspanError *published) {
    Error error;
    TokenList tokens = {0};
    if (!codec_encode(codec, text, &tokens, &error)) {
        free(tokens.ids);
        return publish_error(&error, published);
    }
    *ids = tokens.ids;
    *count = tokens.count;
    return true;
}
