/* What an open tokenizer tells about itself. */
#include "base/suggest.h"
#include "runtime/tokenizer/internal.h"

enum { MOST_LANGUAGES = 2048 };

bool tokenizer_check_language_count(size_t count, Error *error) {
    return count <= MOST_LANGUAGES ||
           error_set(error, STATUS_INVALID, "the limit is %d languages", MOST_LANGUAGES);
}

bool tokenizer_has_languages(const Tokenizer *tokenizer) {
    return tokenizer->language_count > 0;
}

bool tokenizer_language(const Tokenizer *tokenizer, const char *code, int32_t *id, Error *error) {
    if (!tokenizer_has_languages(tokenizer))
        return error_set(error, STATUS_INVALID,
                         "language \"%s\" was given, but this model has no language codes", code);
    int32_t token = vocabulary_find(&tokenizer->vocabulary, span_of(code));
    for (size_t i = 0; i < tokenizer->language_count; i++) {
        const Language *language = &tokenizer->languages[i];
        if (language->id == token || strcmp(language->code, code) == 0) {
            *id = language->id;
            return true;
        }
    }
    Suggestion suggestion = {code};
    for (size_t i = 0; i < tokenizer->language_count; i++)
        suggest_offer(&suggestion, tokenizer->languages[i].code);
    return error_set(error, STATUS_INVALID, "unknown language code \"%s\"; did you mean \"%s\"?",
                     code, suggestion.nearest);
}

size_t tokenizer_language_count(const Tokenizer *tokenizer) {
    return tokenizer->language_count;
}

const char *tokenizer_language_at(const Tokenizer *tokenizer, size_t index, int32_t *id) {
    *id = tokenizer->languages[index].id;
    return tokenizer->languages[index].code;
}

int32_t tokenizer_unknown_token(const Tokenizer *tokenizer) {
    return tokenizer->spells_bytes ? -1 : tokenizer->slot_ids[SLOT_UNK];
}

int32_t tokenizer_find_token(const Tokenizer *tokenizer, const char *piece, size_t bytes) {
    return vocabulary_find(&tokenizer->vocabulary, (Span){piece, bytes});
}

size_t tokenizer_token_count(const Tokenizer *tokenizer) {
    return tokenizer->vocabulary.id_count;
}

const char *tokenizer_piece(const Tokenizer *tokenizer, int32_t id, size_t *bytes) {
    Span piece = vocabulary_piece(&tokenizer->vocabulary, id);
    *bytes = piece.bytes;
    return piece.data;
}

const json_t *tokenizer_config(const Tokenizer *tokenizer) {
    return tokenizer->config;
}
