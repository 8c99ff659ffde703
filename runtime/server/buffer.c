#include "runtime/server/buffer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(Buffer *buffer, size_t bytes) {
    if (buffer->failed || buffer->bytes + bytes < buffer->capacity)
        return !buffer->failed;
    size_t capacity = 2 * buffer->bytes + bytes + 64;
    char *grown = realloc(buffer->data, capacity);
    if (grown)
        *buffer = (Buffer){grown, buffer->bytes, capacity};
    buffer->failed = !grown;
    return grown;
}

bool buffer_add(Buffer *buffer, const char *data, size_t bytes) {
    if (!make_room(buffer, bytes))
        return false;
    if (bytes)
        memcpy(buffer->data + buffer->bytes, data, bytes);
    buffer->data[buffer->bytes += bytes] = '\0';
    return true;
}

bool buffer_print(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int bytes = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (bytes < 0) {
        buffer->failed = true;
        return false;
    }
    buffer_add(buffer, text, (size_t)bytes);
    free(text);
    return !buffer->failed;
}

static int add_part(const char *data, size_t bytes, void *buffer) {
    return buffer_add(buffer, data, bytes) ? 0 : -1;
}

bool buffer_add_json(Buffer *buffer, const json_t *value) {
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    if (!value || json_dump_callback(value, add_part, buffer, flags) != 0)
        buffer->failed = true;
    return buffer_add(buffer, "\n", 1);
}
