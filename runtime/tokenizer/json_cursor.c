#include "runtime/tokenizer/json_cursor.h"

#include "base/c_locale.h"

/* jansson's values take up to 100 times the size of their text. */
#define MOST_TREE_BYTES (16 * MIB)

static bool refuse(const JsonCursor *cursor, const char *problem) {
    return error_set(cursor->error, STATUS_INVALID, "bad JSON at byte %zu: %s", cursor->at,
                     cursor->at < cursor->text.bytes ? problem : "the file ends too soon");
}

static char current(const JsonCursor *cursor) {
    return cursor->at < cursor->text.bytes ? cursor->text.data[cursor->at] : '\0';
}

char json_cursor_peek(JsonCursor *cursor) {
    for (;; cursor->at++) {
        char next = current(cursor);
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            return next;
    }
}

static bool skip(JsonCursor *cursor, char character) {
    bool found = json_cursor_peek(cursor) == character;
    cursor->at += found;
    return found;
}

bool json_cursor_expect(JsonCursor *cursor, char character) {
    if (skip(cursor, character))
        return true;
    char problem[] = "expected ?";
    problem[sizeof problem - 2] = character;
    return refuse(cursor, problem);
}

/* The end of the value at `at`, if it is well formed. */
static size_t find_value_end(Span text, size_t at) {
    size_t depth = 0;
    for (bool quoted = false; at < text.bytes; at++) {
        char byte = text.data[at];
        if (byte == '"')
            quoted = !quoted;
        else if (quoted)
            at += byte == '\\';
        else if (byte == '{' || byte == '[')
            depth++;
        else if (depth == 0 && character_in(byte, u",:}]"))
            return at;
        else if (byte == '}' || byte == ']')
            depth--;
    }
    return text.bytes;
}

static json_t *parse_until(JsonCursor *cursor, size_t end) {
    size_t begin = cursor->at;
    cursor->at = end;
    if (end == cursor->text.bytes) { /* where the document's closing brace belongs */
        refuse(cursor, "");
        return NULL;
    }
    json_t *value = json_parse(cursor->text.data + begin, end - begin,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL, cursor->error);
    if (!value)
        error_format_context(cursor->error, "the value at byte %zu", begin);
    return value;
}

json_t *json_cursor_value(JsonCursor *cursor) {
    size_t end = find_value_end(cursor->text, cursor->at);
    cursor->tree_bytes += end - cursor->at;
    if (cursor->tree_bytes <= MOST_TREE_BYTES)
        return parse_until(cursor, end);
    error_format(cursor->error, STATUS_INVALID,
                 "the limit for all but the vocabulary and the merges is %s",
                 size_text(MOST_TREE_BYTES).text);
    return NULL;
}

bool json_cursor_string(JsonCursor *cursor, Buffer *buffer) {
    if (!json_cursor_expect(cursor, '"'))
        return false;
    size_t begin = cursor->at;
    while ((uint8_t)current(cursor) >= ' ' && current(cursor) != '"' && current(cursor) != '\\')
        cursor->at++;
    if (current(cursor) == '"')
        return buffer_append(buffer, span_slice(cursor->text, begin, cursor->at++), cursor->error);
    cursor->at = begin - 1;
    json_auto_t *escaped = parse_until(cursor, find_value_end(cursor->text, cursor->at));
    return escaped &&
           buffer_append(buffer, (Span){json_string_value(escaped), json_string_length(escaped)},
                         cursor->error);
}

bool json_cursor_count(JsonCursor *cursor, int64_t *count) {
    json_cursor_peek(cursor);
    size_t begin = cursor->at;
    for (*count = 0; current(cursor) >= '0' && current(cursor) <= '9'; cursor->at++) {
        if (*count > INT32_MAX)
            return refuse(cursor, "the number is too large");
        *count = *count * 10 + (current(cursor) - '0');
    }
    return cursor->at > begin || refuse(cursor, "expected a whole number");
}

bool json_cursor_number(JsonCursor *cursor, double *number) {
    char digits[64], *end;
    size_t count = 0;
    json_cursor_peek(cursor);
    for (; count + 1 < sizeof digits && character_in(current(cursor), u"0123456789-.+eE");
         cursor->at++)
        digits[count++] = current(cursor);
    digits[count] = '\0';
    USE_C_LOCALE;
    *number = strtod(digits, &end);
    return (count > 0 && !*end) || refuse(cursor, "expected a number");
}

bool json_cursor_visit(JsonCursor *cursor, char bracket, JsonVisitor *visit, void *user) {
    bool is_object = bracket == '{';
    char closing = is_object ? '}' : ']';
    if (!json_cursor_expect(cursor, bracket))
        return false;
    if (skip(cursor, closing))
        return true;
    AUTO_BUFFER key = {0};
    do {
        key.bytes = 0;
        if (is_object && !(json_cursor_string(cursor, &key) && json_cursor_expect(cursor, ':')))
            return false;
        if (!visit(cursor, buffer_span(&key), user))
            return false;
    } while (skip(cursor, ','));
    return json_cursor_expect(cursor, closing);
}

bool json_visit_document(Span text, JsonVisitor *visit, void *user, Error *error) {
    JsonCursor cursor = {text, text_valid_bytes(text), error};
    if (cursor.at < text.bytes)
        return refuse(&cursor, "not UTF-8");
    cursor.at = 0;
    if (!json_cursor_visit(&cursor, '{', visit, user))
        return false;
    json_cursor_peek(&cursor);
    return cursor.at == text.bytes || refuse(&cursor, "expected the end of the file");
}
