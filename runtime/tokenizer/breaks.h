/* ICU's break iterators, which are costly to open and so are used again. Thread-safe. */
#pragma once

#include <unicode/ubrk.h>

#include "runtime/tokenizer/text.h"

/* Starts zeroed. */
typedef struct {
    UBreakIterator *iterator;
    UBreakIteratorType type;
} Breaks;

/* Over graphemes, words or sentences. The caller keeps the text until it closes them. */
bool breaks_open(Breaks *breaks, UBreakIteratorType type, Span text, Error *error);
void breaks_close(Breaks *breaks);

#define AUTO_BREAKS __attribute__((cleanup(breaks_close))) Breaks

/* The next break in bytes. The last is the text's end, and none may be asked for after it. */
bool breaks_next(Breaks *breaks, size_t *at, Error *error);
