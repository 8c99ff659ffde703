/* The record that lets a file job be resumed. docs/files.md describes its format. */
#pragma once

#include <jansson.h>

#include "runtime/include/layerspan.h"

enum { JOB_STATE_VERSION = 1, JOB_STATE_MAX_BYTES = 1 << 13 };

typedef struct {
    size_t lines;          /* whose results have been written, or were about to be */
    uint64_t input_digest; /* of those lines */
    size_t first_good_line, first_bad_line; /* counted from 1; 0 if there is none */
    bool finished;
    uint64_t output_digest; /* once finished */
    json_t *settings;       /* owned */
} JobState;

/* `name` is for messages. */
bool job_state_parse(JobState *state, LayerspanText text, const char *name, LayerspanError *error);

/* The whole record. Returns its length, or 0 and sets errno. */
size_t job_state_format(const JobState *state, char text[static JOB_STATE_MAX_BYTES]);

/* Overwrites all but the settings, within one disk sector, so that no failure can tear the record
 * and a full disk does not stop it. Sets errno. */
bool job_state_update(const JobState *state, int descriptor);
