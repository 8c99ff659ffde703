/* Pieces of text and their ids, both ways. */
#pragma once

#include "runtime/tokenizer/text.h"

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

/* Empty for an id that has no piece. Valid until the next vocabulary_add. */
Span vocabulary_piece(const Vocabulary *vocabulary, int32_t id);
