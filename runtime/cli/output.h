/* Where results go. A file is written under another name and takes its own only when complete, so
 * a failed run never damages what was there. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "runtime/cli/input.h"

typedef struct {
    FILE *stream;
    const char *name;
    char *final_path, *partial_path; /* NULL when writing straight to a pipe or terminal */
    bool has_results; /* the caller sets it once something worth keeping is written */
} Output;

/* Refuses a path that cannot be written or is the input, and creates nothing. `input` may be NULL.
 * These return an exit status, and have said why if that is not 0. output_close is due in any case.
 */
int output_prepare(Output *output, const LayerspanOptions *options, const Input *input);
int output_prepare_path(Output *output, const char *path, const Input *input);
int output_open(Output *output);

/* Hands on what has been written, for a reader who is waiting. */
int output_flush(Output *output);

/* `status` is the run's so far. After bad input lines the file is still complete. */
int output_close(Output *output, int status);

/* Writes a JSON value as one line and drops the reference. NULL is taken as out of memory. */
int output_json(Output *output, json_t *value);

/* NULL if out of memory. */
json_t *output_token_array(const int32_t *tokens, size_t count);
