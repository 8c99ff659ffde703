/* A file's text, prepared so that every version of libconfig reads it alike and safely.
 *
 * Left to itself, 1.5 wraps an integer of over 32 bits, refuses a comment without a line end and
 * leaks a misplaced string, and 1.7 reads 010 as 8. Both drop what follows an unclosed quote or
 * comment, take quadratic time over a group's keys, and exit if @include names a folder. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* A line of one of the files. */
typedef struct {
    char *path, *source; /* the second is all of that file */
    int line;
} ConfigPlace;

typedef struct ConfigPiece ConfigPiece;

typedef struct {
    char *text; /* with the included files in place */
    ConfigPiece *pieces;
    size_t piece_count;
} ConfigText;

/* config_text_release is due even if this fails. Syntax errors are left for libconfig to find. */
bool config_text_read(const char *path, ConfigText *text, Error *error);
void config_text_release(ConfigText *text);

/* Where a line of the prepared text came from. Lines count from 1. */
ConfigPlace config_text_locate(const ConfigText *text, int line);
