/* Tokens that are cut out of the text before the rest is split: specials, language codes, and
 * whatever was added in fine-tuning. */
#pragma once

#include "runtime/tokenizer/vocabulary.h"

typedef struct {
    int32_t id;
    bool lstrip, rstrip; /* it swallows the white space on that side */
} AddedToken;

/* Starts zeroed. */
typedef struct {
    Vocabulary patterns; /* its ids index `tokens` */
    AddedToken *tokens;
    size_t token_capacity;
    uint16_t longest_bytes[256]; /* of the patterns, by their first byte */
    bool has_length[VOCABULARY_MOST_SOUGHT_BYTES + 1];
} AddedTokens;

/* A pattern that is empty or already there is ignored. */
bool added_tokens_add(AddedTokens *added, Span pattern, AddedToken token, Error *error);
void added_tokens_free(AddedTokens *added);

/* Whether token `id` counts where `match` lies. */
typedef bool TokenFilter(const void *user, int32_t id, Span match);

/* Finds the leftmost, longest token in `*rest`, sets `*before` to the text before it and moves
 * `*rest` past it. If there is none, all of the text is `*before` and the result is -1. */
int32_t added_tokens_cut(const AddedTokens *added, TokenFilter *counts, const void *user,
                         Span *rest, Span *before);
