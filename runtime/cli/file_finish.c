#include "runtime/cli/file_finish.h"

#include <errno.h>
#include <limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runtime/cli/console.h"
#include "runtime/cli/file_scan.h"
#include "runtime/cli/interrupt.h"

/* Results cannot be turned back into their input, and bad or cut lines would be lost outright. */
static int keep_original(const Filter *filter) {
    const char *path = filter->output.final_path;
    char kept[PATH_MAX + 32];
    snprintf(kept, sizeof kept, "%s.original", path);
    FileFacts file;
    for (int number = 2;; number++) {
        int status = file_facts_find_unfollowed("write", kept, &file);
        if (status)
            return status;
        /* It may be there from a run that was stopped just after this. */
        if (!file.mode || file_facts_same(&file, &filter->input.file))
            break;
        snprintf(kept, sizeof kept, "%s.original-%d", path, number);
    }
    /* Not every file system has links. */
    if (!file.mode && link(path, kept) != 0 &&
        ((errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS) || rename(path, kept) != 0))
        return console_cannot("write", kept);
    return console_say(LAYERSPAN_OK, "the input is kept as %s", kept);
}

static bool attach_state(const FileJob *job) {
    char text[JOB_STATE_MAX_BYTES];
    size_t bytes = job_state_format(&job->state, text);
    return bytes && fsetxattr(job->partial, FILE_JOB_ATTRIBUTE, text, bytes, 0) == 0;
}

static bool record_end(FileJob *job) {
    FileScan scan;
    if (fsync(job->partial) || !file_scan(job->partial_path, 0, &scan))
        return false;
    job->state.finished = true;
    job->state.output_digest = scan.digest;
    return job_state_update(&job->state, job->lock) && fsync(job->lock) == 0;
}

static int discard(const FileJob *job) {
    interrupt_removes(job->partial_path, job->state_path);
    unlink(job->partial_path);
    unlink(job->state_path);
    if (input_is_list(&job->filter->input))
        console_say(LAYERSPAN_OK, "no line gave a result, so %s is left as it was",
                    job->filter->output.name);
    return 0;
}

int file_finish(FileJob *job) {
    const Filter *filter = job->filter;
    const Output *output = &filter->output;
    if (job->state.first_bad_line && !job->state.first_good_line && output->file.mode)
        return discard(job);
    if (!record_end(job))
        return output_cannot_write(output);
    /* A later --resume must see that the job is done. The attribute tells it without clutter, but
     * not every file system has them, and an editor drops them. */
    bool attached = attach_state(job);
    bool keeps_state =
        filter->in_place || (!attached && layerspan_options_get(filter->options, "resume"));
    int status = filter->in_place ? keep_original(filter) : 0;
    if (status || rename(job->partial_path, output->final_path) != 0)
        return status ? status : output_cannot_write(output);
    interrupt_reset();
    output_sync_folder(output);
    if (!keeps_state)
        unlink(job->state_path);
    return 0;
}
