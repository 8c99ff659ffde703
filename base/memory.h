/* Host allocation that reports failure through Error, and size arithmetic. Release with free(). */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* False, for `return memory_exhausted(error)`. */
#define memory_exhausted(error) error_set(error, STATUS_FAILED, "out of host memory")

/* The result of another library's allocation, with the error set if it is NULL. */
static inline void *memory_checked(void *pointer, Error *error) {
    if (!pointer)
        memory_exhausted(error);
    return pointer;
}

/* `count` zeroed items. A count of zero still gives a pointer. */
void *memory_alloc(size_t count, size_t item_bytes, Error *error);

/* Grows the array whose pointer is at `items_address` to hold `needed` items. New items are not
 * zeroed. On failure the array stays as it was. */
bool memory_reserve(void *items_address, size_t *capacity, size_t needed, size_t item_bytes,
                    Error *error);

char *memory_printf(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline void memory_free_at(void *pointer_address) {
    free(*(void **)pointer_address);
}

/* Frees a local pointer when it leaves scope. */
#define AUTO_FREE __attribute__((cleanup(memory_free_at)))

typedef struct {
    char text[24];
} SizeText;

/* Such as "1.25 GiB". */
SizeText size_text(size_t bytes);

static inline size_t size_round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

#ifdef __cplusplus
}
#endif
