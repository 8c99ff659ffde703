/* jansson's reader and writer, made safe when memory runs out: it then drops bytes of a string or a
 * key and goes on. For that, jansson's allocator is wrapped when the program starts. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* json_loadb. With NULL, `exhausted` says whether memory ran out, and if not, `problem` says why.
 */
json_t *json_safe_load(const char *text, size_t size_bytes, size_t flags, json_error_t *problem,
                       bool *exhausted);

/* json_dumps. NULL if memory ran out, or the value is NULL. */
char *json_safe_dump(const json_t *value, size_t flags);
