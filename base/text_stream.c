#include "base/text_stream.h"

#include <string.h>

#include "base/memory.h"

typedef struct {
    char **text;
    size_t *size_bytes;
    size_t capacity;
    bool lost_text;
} Target;

static ssize_t append(void *cookie, const char *bytes, size_t count) {
    Target *target = cookie;
    size_t size = *target->size_bytes + count;
    target->lost_text |= !memory_reserve(target->text, &target->capacity, size + 1, 1, &(Error){0});
    if (target->lost_text)
        return 0;
    memcpy(*target->text + *target->size_bytes, bytes, count);
    (*target->text)[size] = '\0';
    *target->size_bytes = size;
    return (ssize_t)count;
}

static int finish(void *cookie) {
    AUTO_FREE Target *target = cookie;
    append(target, "", 0);
    if (!target->lost_text)
        return 0;
    free(*target->text);
    *target->text = NULL;
    return EOF;
}

FILE *text_stream_open(char **text, size_t *size_bytes) {
    *text = NULL;
    *size_bytes = 0;
    Target *target = malloc(sizeof *target);
    if (!target)
        return NULL;
    *target = (Target){text, size_bytes};
    FILE *stream =
        fopencookie(target, "w", (cookie_io_functions_t){.write = append, .close = finish});
    if (!stream)
        free(target);
    return stream; // NOLINT(clang-analyzer-unix.Malloc): the stream owns the target
}
