#include "runtime/tokenizer/text.h"

#include <unicode/uchar.h>

/* Normalising can grow a text elevenfold, and positions in a word have 31 bits. */
#define MAX_TEXT_BYTES (64 * MIB)

size_t text_valid_bytes(Span text) {
    size_t valid = 0;
    for (size_t at = 0; at < text.bytes && text_next(text, &at) >= 0;)
        valid = at;
    return valid;
}

bool text_check_size(size_t bytes, Error *error) {
    return bytes <= MAX_TEXT_BYTES ||
           error_set(error, STATUS_INVALID, "the text has %zu bytes; the limit is %zu MiB", bytes,
                     MAX_TEXT_BYTES / MIB);
}

bool text_check(Span text, Error *error) {
    if (!text_check_size(text.bytes, error))
        return false;
    size_t valid_bytes = text_valid_bytes(text);
    return valid_bytes == text.bytes ||
           error_set(error, STATUS_INVALID, "the text is not UTF-8: byte %zu is 0x%02x",
                     valid_bytes + 1, (uint8_t)text.data[valid_bytes]);
}

Span text_strip_left(Span text) {
    size_t begin = 0;
    for (size_t at = 0; at < text.bytes && u_isUWhiteSpace(text_next(text, &at));)
        begin = at;
    return span_slice(text, begin, text.bytes);
}

Span text_strip_right(Span text) {
    size_t end = 0;
    for (size_t at = 0; at < text.bytes;)
        if (!u_isUWhiteSpace(text_next(text, &at)))
            end = at;
    return span_slice(text, 0, end);
}

bool buffer_append(Buffer *buffer, Span text, Error *error) {
    if (text.bytes == 0)
        return true;
    if (!memory_reserve(&buffer->data, &buffer->capacity, buffer->bytes + text.bytes, 1, error))
        return false;
    memcpy(buffer->data + buffer->bytes, text.data, text.bytes);
    buffer->bytes += text.bytes;
    return true;
}

bool buffer_append_replacing(Buffer *buffer, Span text, Span pattern, Span replacement,
                             Error *error) {
    for (const char *found; (found = memmem(text.data, text.bytes, pattern.data, pattern.bytes));) {
        size_t before = found - text.data;
        if (!buffer_append(buffer, span_slice(text, 0, before), error) ||
            !buffer_append(buffer, replacement, error))
            return false;
        text = span_slice(text, before + pattern.bytes, text.bytes);
    }
    return buffer_append(buffer, text, error);
}

bool buffer_append_repaired(Buffer *buffer, Span text, Error *error) {
    for (size_t at = 0; at < text.bytes;) {
        size_t begin = at;
        bool valid = text_next(text, &at) >= 0;
        if (!buffer_append(buffer, valid ? span_slice(text, begin, at) : span_of("\uFFFD"), error))
            return false;
    }
    return true;
}

bool token_list_push(TokenList *tokens, int32_t id, Error *error) {
    if (!memory_reserve(&tokens->ids, &tokens->capacity, tokens->count + 1, sizeof id, error))
        return false;
    tokens->ids[tokens->count++] = id;
    return true;
}
