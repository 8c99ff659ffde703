/* A file or pipe in any encoding, read as UTF-8. */
#pragma once

#include "runtime/cli/file_facts.h"
#include "runtime/include/layerspan.h"

/* Stands for bytes that the encoding does not allow. UTF-8 never holds it. */
#define SOURCE_INVALID "\xff"

typedef struct Source Source;
typedef enum { INPUT_TEXT, INPUT_WOULD_WAIT, INPUT_END, INPUT_FAILED } InputResult;

/* A byte order mark decides the encoding; without one it is `encoding`, or UTF-8 if that is NULL.
 * The descriptor stays the caller's. */
Source *source_create(int descriptor, const FileFacts *file, const char *encoding,
                      LayerspanError *error);
void source_destroy(Source *source);

/* Stores up to *bytes, and sets that to how many it stored, which may be none. */
InputResult source_read(Source *source, bool may_wait, char *to, size_t *bytes,
                        LayerspanError *error);

const char *source_encoding(const Source *source);

/* About what share of the file makes this much UTF-8. Negative if its size is not known. */
double source_share(const Source *source, uint64_t bytes);
