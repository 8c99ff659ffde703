/* Byte strings and id lists, as every part of the tokenizer handles them. */
#pragma once

#include <string.h>
#include <uchar.h>
#include <unicode/utf8.h>

#include "base/memory.h"
#include "runtime/tokenizer/tokenizer.h"

/* Borrowed bytes. They may hold NUL, and need not end with one. */
typedef struct {
    const char *data;
    size_t bytes;
} Span;

/* Owned bytes. Starts zeroed. */
typedef struct {
    char *data;
    size_t bytes, capacity;
} Buffer;

static inline void buffer_free(Buffer *buffer) {
    free(buffer->data);
}

#define AUTO_BUFFER __attribute__((cleanup(buffer_free))) Buffer

/* For "%.*s" in messages. */
#define SPAN_SHOWN(span) (int)((span).bytes < 80 ? (span).bytes : 80), (span).data

static inline Span span_of(const char *text) {
    return (Span){text, strlen(text)};
}

static inline Span span_slice(Span span, size_t begin, size_t end) {
    return (Span){span.data + begin, end - begin};
}

static inline bool span_equal(Span a, Span b) {
    return a.bytes == b.bytes && memcmp(a.data, b.data, a.bytes) == 0;
}

static inline bool span_starts_with(Span span, Span prefix) {
    return span.bytes >= prefix.bytes && memcmp(span.data, prefix.data, prefix.bytes) == 0;
}

static inline bool span_ends_with(Span span, Span suffix) {
    return span.bytes >= suffix.bytes &&
           span_equal(span_slice(span, span.bytes - suffix.bytes, span.bytes), suffix);
}

static inline Span buffer_span(const Buffer *buffer) {
    return (Span){buffer->data ? buffer->data : "", buffer->bytes};
}

/* The code point at `*at`, which moves past it. Negative for bytes that are not UTF-8. */
static inline UChar32 text_next(Span text, size_t *at) {
    UChar32 code;
    size_t index = *at;
    U8_NEXT(text.data, index, text.bytes, code);
    *at = index;
    return code;
}

/* In UTF-8, the code point before `*at`, which moves to its start. */
static inline UChar32 text_previous(Span text, size_t *at) {
    do
        --*at;
    while (U8_IS_TRAIL(text.data[*at]));
    size_t index = *at;
    return text_next(text, &index);
}

/* In UTF-8, the code points on either side of an offset; NUL beyond the ends. */
static inline UChar32 text_after(Span text, size_t at) {
    return at < text.bytes ? text_next(text, &at) : 0;
}

static inline UChar32 text_before(Span text, size_t at) {
    return at > 0 ? text_previous(text, &at) : 0;
}

static inline bool character_in(UChar32 code, const char16_t *characters) {
    while (*characters && *characters != code)
        characters++;
    return *characters != 0;
}

/* Refuses a user's text that is not UTF-8, or is over 64 MiB. */
bool text_check(Span text, Error *error);
bool text_check_size(size_t bytes, Error *error);

/* How many leading bytes are UTF-8. */
size_t text_valid_bytes(Span text);

/* Without Unicode white space at one end. `text` is UTF-8. */
Span text_strip_left(Span text);
Span text_strip_right(Span text);

bool buffer_append(Buffer *buffer, Span text, Error *error);

/* Appends `text` with each `pattern` replaced. */
bool buffer_append_replacing(Buffer *buffer, Span text, Span pattern, Span replacement,
                             Error *error);

/* Appends `text` with U+FFFD for whatever is not UTF-8. */
bool buffer_append_repaired(Buffer *buffer, Span text, Error *error);
