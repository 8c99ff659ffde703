/* Reading and writing files. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* "cannot VERB PATH: " and errno's text; false. A path that is missing or forbidden is the user's
 * mistake, and the rest are failures. */
bool files_failed(const char *verb, const char *path, Error *error);

/* Follows links. A broken disk is an error, and never taken for a missing file. */
bool files_exist(const char *path, bool *exists, Error *error);

/* A descriptor for reading, or -1. Pipes and devices are refused, since they may never end. */
int files_open_regular(const char *path, uint64_t *size_bytes, Error *error);

/* All of a regular file of up to `most_bytes`, with a NUL after it. The caller frees it. */
char *files_read(const char *path, size_t most_bytes, size_t *size_bytes, Error *error);

bool files_make_parents(const char *path, Error *error);

/* For what can be worked out again: a failure, or a NULL argument, writes nothing. Readers see the
 * old text or the new, never a part. */
void files_try_to_write(const char *path, const char *text);

/* These set errno on failure: the first to ENODATA if the file ends too soon. The last closes the
 * file or folder even then. */
bool files_read_at(int descriptor, uint64_t offset_bytes, void *bytes, size_t size_bytes);
bool files_write_at(int descriptor, uint64_t offset_bytes, const void *bytes, size_t size_bytes);
bool files_sync_and_close(int descriptor);
