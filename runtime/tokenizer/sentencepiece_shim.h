/* libsentencepiece for C. A loaded model is thread-safe. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct SentencePiece SentencePiece;

/* Receives borrowed text. It returns false once it has filled the caller's Error. */
typedef bool TextSink(void *user, const char *text, size_t bytes);

/* Gives piece number `index`, and its length. */
typedef const char *PieceSource(const void *user, size_t index, size_t *bytes);

SentencePiece *sentencepiece_create(const char *model, size_t model_bytes, Error *error);
void sentencepiece_destroy(SentencePiece *sentencepiece);

/* Calls `sink` with each piece. */
bool sentencepiece_split(const SentencePiece *sentencepiece, const char *text, size_t bytes,
                         TextSink *sink, void *user, Error *error);

/* Calls `sink` once, with the text of `count` pieces. */
bool sentencepiece_join(const SentencePiece *sentencepiece, PieceSource *source, size_t count,
                        TextSink *sink, void *user, Error *error);

#ifdef __cplusplus
}
#endif
