/* Pieces of text and their ids, both ways. */
#pragma once

#include "runtime/tokenizer/text.h"

enum {
    VOCABULARY_MOST_IDS = 1 << 22,
    /* For pieces that are looked for at every place in a text. */
    VOCABULARY_MOST_SOUGHT_BYTES = 256,
};

typedef struct {
    uint32_t offset, bytes; /* in the vocabulary's text; no bytes where an id has no piece */
} Piece;

/* Starts zeroed. */
typedef struct {
    Buffer text;
    Piece *pieces;
    size_t id_count, capacity; /* id_count is the highest id plus one */
    uint32_t *slots;           /* open addressing: an id plus one, or zero */
    size_t slot_count;
} Vocabulary;

/* A piece or an id that is already there is an error. */
bool vocabulary_add(Vocabulary *vocabulary, Span piece, int64_t id, Error *error);
void vocabulary_free(Vocabulary *vocabulary);

/* The piece's id, or -1. */
int32_t vocabulary_find(const Vocabulary *vocabulary, Span piece);

/* The same, for a search that grows its piece and hash byte by byte. The hash is FNV-1a. */
int32_t vocabulary_find_hashed(const Vocabulary *vocabulary, Span piece, uint64_t hash);

/* The hash of no bytes. It differs between runs, so that no file can be made of collisions. */
extern uint64_t vocabulary_hash_seed;

static inline uint64_t vocabulary_hash_byte(uint64_t hash, uint8_t byte) {
    return (hash ^ byte) * 0x100000001b3;
}

/* For a piece of a SentencePiece model: it must be UTF-8, and short enough to be sought. */
bool vocabulary_check_piece(Span piece, Error *error);

/* Empty for an id that has no piece. Valid until the next vocabulary_add. */
Span vocabulary_piece(const Vocabulary *vocabulary, int32_t id);
