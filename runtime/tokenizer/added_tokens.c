#include "runtime/tokenizer/added_tokens.h"

#include <sys/param.h>

bool added_tokens_add(AddedTokens *added, Span pattern, AddedToken token, Error *error) {
    if (pattern.bytes == 0 || vocabulary_find(&added->patterns, pattern) >= 0)
        return true;
    if (pattern.bytes > VOCABULARY_MOST_SOUGHT_BYTES)
        return error_set(error, STATUS_INVALID, "token %d has %zu bytes; the limit is %d", token.id,
                         pattern.bytes, VOCABULARY_MOST_SOUGHT_BYTES);
    size_t index = added->patterns.id_count;
    if (!memory_reserve(&added->tokens, &added->token_capacity, index + 1, sizeof token, error))
        return false;
    added->tokens[index] = token;
    uint16_t *longest = &added->longest_bytes[(uint8_t)pattern.data[0]];
    *longest = MAX(*longest, pattern.bytes);
    added->has_length[pattern.bytes] = true;
    return vocabulary_add(&added->patterns, pattern, index, error);
}

void added_tokens_free(AddedTokens *added) {
    vocabulary_free(&added->patterns);
    free(added->tokens);
}

/* The index of the longest pattern that `text` starts with, or -1. */
static int32_t match(const AddedTokens *added, Span text) {
    int32_t index = -1;
    uint64_t hash = vocabulary_hash_seed;
    size_t longest = MIN(text.bytes, added->longest_bytes[(uint8_t)text.data[0]]);
    for (size_t bytes = 1; bytes <= longest; bytes++) {
        hash = vocabulary_hash_byte(hash, text.data[bytes - 1]);
        if (!added->has_length[bytes])
            continue;
        int32_t found = vocabulary_find_hashed(&added->patterns, span_slice(text, 0, bytes), hash);
        index = found >= 0 ? found : index;
    }
    return index;
}

int32_t added_tokens_cut(const AddedTokens *added, TokenFilter *counts, const void *user,
                         Span *rest, Span *before) {
    Span text = *rest;
    for (size_t at = 0; at < text.bytes; at++) {
        int32_t index = match(added, span_slice(text, at, text.bytes));
        if (index < 0)
            continue;
        AddedToken token = added->tokens[index];
        size_t end = at + vocabulary_piece(&added->patterns, index).bytes;
        if (!counts(user, token.id, span_slice(text, at, end)))
            continue;
        *before = span_slice(text, 0, at);
        *rest = span_slice(text, end, text.bytes);
        if (token.lstrip)
            *before = text_strip_right(*before);
        if (token.rstrip)
            *rest = text_strip_left(*rest);
        return token.id;
    }
    *before = text;
    *rest = span_slice(text, text.bytes, text.bytes);
    return -1;
}
