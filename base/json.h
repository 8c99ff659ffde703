/* JSON files, through jansson. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The file's top-level object. The caller owns the reference. */
json_t *json_read_object(const char *path, Error *error);
