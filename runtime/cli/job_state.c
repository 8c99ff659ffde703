#include "runtime/cli/job_state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/cli/console.h"
#include "runtime/cli/json_text.h"

enum { HEAD_BYTES = 256 };

static bool read_digest(const json_t *record, const char *key, uint64_t *digest) {
    const char *text = json_string_value(json_object_get(record, key));
    char *end = NULL;
    *digest = text ? strtoull(text, &end, 16) : 0;
    return end != text && !*end;
}

static json_int_t count_in(const json_t *record, const char *key) {
    const json_t *count = json_object_get(record, key);
    return json_is_integer(count) ? json_integer_value(count) : -1;
}

static bool unpack(JobState *state, const json_t *record) {
    json_int_t lines = count_in(record, "lines"), good = count_in(record, "first_good_line"),
               bad = count_in(record, "first_bad_line");
    json_t *finished = json_object_get(record, "finished"),
           *settings = json_object_get(record, "settings");
    if (lines < 0 || good < 0 || bad < 0 || !json_is_boolean(finished) ||
        !json_is_object(settings) || !read_digest(record, "input", &state->input_digest) ||
        !read_digest(record, "output", &state->output_digest))
        return false;
    state->lines = lines;
    state->first_good_line = good;
    state->first_bad_line = bad;
    state->finished = json_is_true(finished);
    state->settings = json_incref(settings);
    return true;
}

bool job_state_parse(JobState *state, LayerspanText text, const char *name, LayerspanError *error) {
    json_t *record = json_text_decode(text, 0, error);
    if (!record && error->status != LAYERSPAN_INVALID)
        return false;
    json_int_t version = json_integer_value(json_object_get(record, "version"));
    bool ok = version == JOB_STATE_VERSION && unpack(state, record);
    json_decref(record);
    if (version > JOB_STATE_VERSION)
        return console_fill_error(error, LAYERSPAN_INVALID,
                                  "%s has a job's state in version %lld, and this layerspan reads "
                                  "version %d; upgrade it, or remove the file to start again",
                                  name, version, JOB_STATE_VERSION);
    return ok ||
           console_fill_error(error, LAYERSPAN_INVALID,
                              "%s does not hold a job's state; remove it to start again", name);
}

static void format_head(const JobState *state, char head[static HEAD_BYTES]) {
    int bytes =
        snprintf(head, HEAD_BYTES,
                 "{\"version\": %d, \"lines\": %zu, \"input\": \"%016" PRIx64
                 "\", \"first_good_line\": %zu, \"first_bad_line\": %zu, \"finished\": %s, "
                 "\"output\": \"%016" PRIx64 "\",",
                 JOB_STATE_VERSION, state->lines, state->input_digest, state->first_good_line,
                 state->first_bad_line, state->finished ? "true" : "false", state->output_digest);
    memset(head + bytes, ' ', HEAD_BYTES - bytes);
    head[HEAD_BYTES - 1] = '\n';
}

size_t job_state_format(const JobState *state, char text[static JOB_STATE_MAX_BYTES]) {
    format_head(state, text);
    char *settings = stpcpy(text + HEAD_BYTES, " \"settings\": ");
    size_t room = text + JOB_STATE_MAX_BYTES - settings - sizeof "}\n";
    errno = EOVERFLOW; /* unless memory runs out */
    size_t bytes = json_dumpb(state->settings, settings, room, 0);
    return bytes && bytes <= room ? stpcpy(settings + bytes, "}\n") - text : 0;
}

bool job_state_update(const JobState *state, int descriptor) {
    char head[HEAD_BYTES];
    format_head(state, head);
    errno = ENOSPC; /* for a short write */
    return pwrite(descriptor, head, HEAD_BYTES, 0) == HEAD_BYTES;
}
