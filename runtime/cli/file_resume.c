#include "runtime/cli/file_resume.h"

#include <errno.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runtime/cli/console.h"
#include "runtime/cli/file_scan.h"
#include "runtime/cli/job_settings.h"

static int refuse(const FileJob *job, bool finished, const char *cause, const char *detail) {
    return console_say(LAYERSPAN_INVALID, "cannot resume %s: %s%s; to start again, %s%s",
                       job->filter->output.name, cause, detail,
                       finished ? "leave out --resume" : "remove ",
                       finished ? "" : job->partial_path);
}

/* The state may run ahead of the results, so only its first `kept` lines count. */
static void take_over(FileJob *job, const JobState *earlier, size_t kept) {
    Filter *filter = job->filter;
    JobState *state = &job->state;
    state->lines = kept;
    state->input_digest = filter->input.place.digest;
    state->first_good_line = earlier->first_good_line <= kept ? earlier->first_good_line : 0;
    state->first_bad_line = earlier->first_bad_line <= kept ? earlier->first_bad_line : 0;
    if (job->complete)
        console_say(LAYERSPAN_OK, "%s is already complete", filter->output.name);
    else if (kept)
        console_say(LAYERSPAN_OK, "resuming after line %zu", kept);
    filter->any_bad = state->first_bad_line;
    if (filter->any_bad)
        input_complain(&filter->input, state->first_bad_line,
                       "it was the first to give no result in the earlier run");
}

static int skip_input(FileJob *job, const JobState *earlier, size_t kept, bool finished) {
    InputPlace reached;
    Input *input = &job->filter->input;
    int status = input_skip(input, kept, earlier->lines - kept, &reached);
    if (status || (reached.taken == earlier->lines && reached.digest == earlier->input_digest))
        return status;
    char detail[64];
    snprintf(detail, sizeof detail, "%zu lines", earlier->lines);
    return refuse(job, finished, "the input has changed within its first ", detail);
}

static int resume_partial(FileJob *job, const JobState *earlier) {
    LayerspanError error;
    if (!job_settings_match(earlier->settings, job->state.settings, &error))
        return refuse(job, false, "it was started ", error.message);
    /* A lone result may have several lines, so there is no telling whether it is whole. */
    FileScan scan;
    if (!file_scan(job->partial_path, input_is_list(&job->filter->input) ? earlier->lines : 0,
                   &scan))
        return console_cannot("read", job->partial_path);
    int status = skip_input(job, earlier, scan.lines, false);
    if (status)
        return status;
    job->has_lines = true;
    job->kept_bytes = scan.bytes;
    take_over(job, earlier, scan.lines);
    return 0;
}

static int resume_finished(FileJob *job, const JobState *earlier) {
    Filter *filter = job->filter;
    LayerspanError error;
    if (!job_settings_match(earlier->settings, job->state.settings, &error))
        return refuse(job, true, "it was finished ", error.message);
    FileScan scan;
    if (!file_scan(filter->output.final_path, earlier->lines, &scan))
        return console_cannot("read", filter->output.name);
    if (scan.digest != earlier->output_digest)
        return refuse(job, true, "it has changed since its job finished", "");
    /* In place, what is now the input is the result. */
    InputPlace next = {0};
    if (!filter->in_place) {
        int status = skip_input(job, earlier, earlier->lines, true);
        status = status ? status : input_skip(&filter->input, 0, 1, &next);
        if (status)
            return status;
    }
    job->extends = next.taken > earlier->lines;
    job->complete = !job->extends;
    job->kept_bytes = scan.bytes;
    take_over(job, earlier, earlier->lines);
    return 0;
}

/* Leaves the settings NULL if there is no record. */
static int parse_record(JobState *state, const char *text, ssize_t bytes, const char *name) {
    LayerspanError error;
    return bytes <= 0 || job_state_parse(state, (LayerspanText){text, bytes}, name, &error)
               ? 0
               : console_error(&error);
}

static int find_finished(FileJob *job, const JobState *beside) {
    const Output *output = &job->filter->output;
    if (!output->file.mode)
        return 0;
    if (beside->finished)
        return resume_finished(job, beside);
    char text[JOB_STATE_MAX_BYTES];
    JobState attached = {0};
    ssize_t bytes = getxattr(output->final_path, FILE_JOB_ATTRIBUTE, text, sizeof text);
    if (bytes < 0 && errno != ENODATA && errno != EOPNOTSUPP)
        return console_cannot("read", output->name);
    int status = parse_record(&attached, text, bytes, output->name);
    if (!status && attached.finished)
        status = resume_finished(job, &attached);
    json_decref(attached.settings);
    return status;
}

static int find_work(FileJob *job, const JobState *earlier) {
    bool resumes = layerspan_options_get(job->filter->options, "resume");
    FileFacts partial;
    int status = file_facts_find_unfollowed("write", job->partial_path, &partial);
    if (status)
        return status;
    if (!partial.bytes)
        return resumes ? find_finished(job, earlier) : 0;
    if (!earlier->settings || !S_ISREG(partial.mode))
        return console_say(LAYERSPAN_INVALID,
                           "%s is in the way, with no state to resume it from; move or remove it",
                           job->partial_path);
    if (!resumes)
        return console_say(LAYERSPAN_INVALID,
                           "%s holds unfinished work; add --resume to carry on, or remove it to "
                           "start again",
                           job->partial_path);
    return resume_partial(job, earlier);
}

int file_resume(FileJob *job) {
    char text[JOB_STATE_MAX_BYTES];
    ssize_t bytes = pread(job->lock, text, sizeof text, 0);
    if (bytes < 0)
        return console_cannot("read", job->state_path);
    JobState earlier = {0};
    int status = parse_record(&earlier, text, bytes, job->state_path);
    status = status ? status : find_work(job, &earlier);
    json_decref(earlier.settings);
    return status;
}
