/* Byte-pair encoding: ranked merges of neighbouring tokens. */
#pragma once

#include "runtime/tokenizer/vocabulary.h"

typedef struct {
    int32_t left, right, merged;
} Merge;

/* Starts zeroed. Add the merges, best first, then index them. */
typedef struct {
    Merge *merges;
    size_t count, capacity;
    uint32_t *slots; /* open addressing: a rank plus one, or zero */
    size_t slot_count;
} Bpe;

/* One thread's working memory, reused from word to word. Starts zeroed. */
typedef struct {
    struct Symbol *symbols;
    uint64_t *queue;
    size_t symbol_capacity, queue_capacity, queue_count;
} BpeScratch;

/* Adds the merge that joins the first `left_bytes` of `piece` with the rest. */
bool bpe_add(Bpe *bpe, const Vocabulary *vocabulary, Span piece, size_t left_bytes, Error *error);

/* Adds the merges that a SentencePiece vocabulary implies: each way to split each piece. */
bool bpe_add_implied(Bpe *bpe, const Vocabulary *vocabulary, Error *error);

bool bpe_index(Bpe *bpe, Error *error);
void bpe_free(Bpe *bpe);

/* Merges the word that `tokens` holds from `first` on, in place, in O(n log n). */
bool bpe_merge_word(const Bpe *bpe, BpeScratch *scratch, TokenList *tokens, size_t first,
                    Error *error);
void bpe_scratch_free(BpeScratch *scratch);
