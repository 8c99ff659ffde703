/* Steps through a JSON text, so that tables of half a million entries never become a tree. It also
 * reads keys that hold NUL, which M2M100's vocabulary has and jansson refuses. Only brackets, plain
 * strings and numbers are read here; jansson reads the rest. */
#pragma once

#include "base/json.h"
#include "runtime/tokenizer/text.h"

/* May be copied, to come back to a place. */
typedef struct {
    Span text; /* UTF-8 */
    size_t at;
    Error *error;
    size_t tree_bytes; /* that json_cursor_value has read */
} JsonCursor;

/* Called with the cursor at a value, which it must read. `key` is empty in an array. */
typedef bool JsonVisitor(JsonCursor *cursor, Span key, void *user);

/* Visits the members of the object that is the whole of `text`. */
bool json_visit_document(Span text, JsonVisitor *visit, void *user, Error *error);

/* Visits the members or elements of the object ('{') or array ('[') at the cursor. */
bool json_cursor_visit(JsonCursor *cursor, char bracket, JsonVisitor *visit, void *user);

/* The next character that is not white space, or NUL at the end. */
char json_cursor_peek(JsonCursor *cursor);
bool json_cursor_expect(JsonCursor *cursor, char character);

/* Appends the string's bytes. */
bool json_cursor_string(JsonCursor *cursor, Buffer *buffer);

/* A whole number, not negative. */
bool json_cursor_count(JsonCursor *cursor, int64_t *count);

bool json_cursor_number(JsonCursor *cursor, double *number);

/* Any value; the caller owns the reference. */
json_t *json_cursor_value(JsonCursor *cursor);
