/* Text that grows in memory, and the breaking of lines. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

/* Stays where it is between page_open and page_close. */
typedef struct {
    FILE *out;
    char *text;
    size_t length;
} Page;

bool page_open(Page *page, Error *error);

/* The text, which the caller frees; NULL if any write failed. */
char *page_close(Page *page, Error *error);

/* The value as text with a final line feed. NULL is taken as out of memory. */
char *page_of_json(const json_t *value, size_t flags, Error *error);

/* The bytes of the first line of printable UTF-8, broken at a space where possible. */
int page_line_bytes(const char *text, int columns);

static inline const char *page_next_line(const char *text, int columns) {
    text += page_line_bytes(text, columns);
    return text + (*text == ' ' || *text == '\n');
}

static inline const char *plural(long long count) {
    return count == 1 ? "" : "s";
}
