/* Where results go. A file is written under another name and takes its own only when complete, so
 * a failed run never damages what was there. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "runtime/cli/file_facts.h"

typedef struct {
    FILE *stream;
    const char *name;
    char *final_path, *partial_path; /* NULL when writing straight to a pipe or terminal */
    FileFacts file;                  /* as it was before */
    bool is_terminal;                /* once open */
    bool has_results; /* the caller sets it once something worth keeping is written */
} Output;

/* These return an exit status, and have said why if that is not 0. */

/* Refuses a path that cannot be written, and creates nothing. NULL is standard output.
 * output_close is due in any case. */
int output_prepare(Output *output, const char *path);

/* Refuses to replace a file that the command reads. The path may be NULL. */
int output_spare(const Output *output, const char *path);

int output_open(Output *output);

/* Reports errno as a failure. */
int output_cannot_write(const Output *output);

/* Hands on what has been written, for a reader who is waiting. */
int output_flush(Output *output);

/* `status` is the run's so far. After bad input lines the file is still complete. */
int output_close(Output *output, int status);

/* Gives a new file the owner, group and mode of the one that it will replace, as far as allowed, or
 * else the usual mode. Sets errno. */
bool output_copy_rights(const Output *output, int descriptor);

/* Makes the names in the output's folder outlast a power cut, where the file system can. */
void output_sync_folder(const Output *output);

/* Writes a JSON value as one line and drops the reference. NULL is taken as out of memory. Returns
 * an exit status; a failed write shows when the stream is flushed. */
int output_json(FILE *stream, json_t *value);

/* NULL if out of memory. */
json_t *output_token_array(const int32_t *tokens, size_t count);
