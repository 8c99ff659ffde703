#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void *memory_alloc(size_t count, size_t item_bytes, Error *error) {
    return memory_checked(calloc(count ? count : 1, item_bytes), error);
}

bool memory_reserve(void *items_address, size_t *capacity, size_t needed, size_t item_bytes,
                    Error *error) {
    if (needed <= *capacity)
        return true;
    void **items = items_address;
    size_t grown = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *moved = memory_checked(reallocarray(*items, grown, item_bytes), error);
    if (!moved)
        return false;
    *items = moved;
    *capacity = grown;
    return true;
}

char *memory_printf(Error *error, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_checked(length < 0 ? NULL : text, error);
}

SizeText size_text(size_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    SizeText result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit < 2 ? 0 : (int)unit - 1, amount,
             units[unit]);
    return result;
}
