/* JSON, through jansson. The caller owns each reference that is returned. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* json_loadb with its `flags`. The message of a syntax error starts with "line N: ". */
json_t *json_parse(const char *text, size_t size_bytes, size_t flags, Error *error);

/* json_dumps with its `flags`; the caller frees the text. A NULL value is taken as out of memory.
 */
char *json_write_text(const json_t *value, size_t flags, Error *error);

/* The top-level object of a file of up to 16 MiB, which may start with a byte order mark. */
json_t *json_read_object(const char *path, Error *error);
/* The same with further flags for json_loadb. */
json_t *json_read_object_as(const char *path, size_t flags, Error *error);
