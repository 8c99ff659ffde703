/* Text that grows, and can be read and cut back meanwhile. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Starts as zero, and its owner frees `data`. Once it has failed, nothing more is added. */
typedef struct {
    char *data; /* a NUL follows what was last added */
    size_t bytes, capacity;
    bool failed; /* memory ran out */
} Buffer;

/* These return whether all that was ever added is there. */
bool buffer_add(Buffer *buffer, const char *data, size_t bytes);
bool buffer_print(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Compact, and with a line feed. NULL means that memory ran out. */
bool buffer_add_json(Buffer *buffer, const json_t *value);
