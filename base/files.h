/* Writing into cache folders. */
#pragma once

#include "base/error.h"

bool files_make_parents(const char *path, Error *error);

/* For what can be worked out again: a failure, or a NULL argument, writes nothing. Readers see the
 * old text or the new, never a part. */
void files_try_to_write(const char *path, const char *text);
