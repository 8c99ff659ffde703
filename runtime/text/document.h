/* A text to translate, cut into the segments that a model takes one by one, and put together again
 * with its layout. Every byte is in a segment or is copied to the output. */
#pragma once

#include "runtime/include/layerspan.h"
#include "runtime/tokenizer/tokenizer.h"

typedef struct {
    const Tokenizer *tokenizer;
    int32_t language;   /* the source's token, or -1 */
    const char *code;   /* of the text's language; NULL or empty if that is not known */
    bool sentences;     /* else only line ends and the limits cut */
    int max_tokens;     /* of a segment, with its prefix and special tokens */
    int max_chars;      /* or 0 */
    const char *prefix; /* for each segment, or NULL */
} Splitting;

typedef struct {
    size_t begin, end;               /* bytes of the text */
    size_t first_token, token_count; /* of the document's tokens: the model's whole input */
} Segment;

typedef struct {
    char *text; /* a copy */
    size_t bytes;
    Segment *segments; /* in order; none if there is nothing to translate */
    size_t segment_count;
    TokenList tokens;
    /* NULL, or a short list for a warning of the characters that the model cannot read. */
    char *unreadable;
} Document;

/* Fills a zeroed document, whose release is due even if this fails. Thread-safe. Text that is not
 * UTF-8 is an error. */
bool document_split(Document *document, const Splitting *splitting, LayerspanText text,
                    Error *error);
void document_release(Document *document);

/* A translation as it grows. It starts zeroed, and its owner frees `data`. What has been written
 * never changes, and a NUL follows it. */
typedef struct {
    char *data;
    size_t bytes, capacity;
    size_t segments; /* that have been written */
} Assembly;

/* Appends the layout before the next segment, and that segment's translation. If that is blank,
 * the segment itself stands for it. */
bool document_write_segment(const Document *document, LayerspanText translation, Assembly *assembly,
                            Error *error);
/* Appends the layout after the last segment. */
bool document_write_end(const Document *document, Assembly *assembly, Error *error);
