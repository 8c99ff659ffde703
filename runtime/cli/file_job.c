#include "runtime/cli/file_job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/cli/console.h"
#include "runtime/cli/digest.h"
#include "runtime/cli/file_finish.h"
#include "runtime/cli/file_resume.h"
#include "runtime/cli/interrupt.h"
#include "runtime/cli/job_settings.h"

enum { SYNC_INTERVAL_SECONDS = 10 };

static char *path_beside(const char *path, const char *suffix) {
    char *joined;
    return asprintf(&joined, "%s%s", path, suffix) < 0 ? NULL : joined;
}

static bool is_empty(int descriptor) {
    struct stat file;
    return fstat(descriptor, &file) == 0 && !file.st_size;
}

/* Leaves the job without one if the last holder has removed the file since it was opened. */
static int try_lock(FileJob *job, int descriptor) {
    const char *path = job->state_path;
    FileFacts opened, named;
    bool locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    if (!locked && errno == EWOULDBLOCK)
        return console_say(LAYERSPAN_INVALID, "another job is writing %s",
                           job->filter->output.name);
    /* These are from a file system without locks. */
    if (!locked && errno != ENOLCK && errno != ENOSYS && errno != EOPNOTSUPP)
        return console_cannot("lock", path);
    int status = file_facts_find_open("write", path, descriptor, &opened);
    if (!status && !S_ISREG(opened.mode))
        return console_say(LAYERSPAN_INVALID, "%s is in the way", path);
    status = status ? status : file_facts_find("write", path, &named);
    job->lock = !status && file_facts_same(&opened, &named) ? descriptor : -1;
    return status;
}

static int take_lock(FileJob *job) {
    int status = 0;
    while (!status && job->lock < 0) {
        int descriptor = open(job->state_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (descriptor < 0)
            return console_cannot("write", job->state_path);
        status = try_lock(job, descriptor);
        if (job->lock < 0)
            close(descriptor);
    }
    return status;
}

int file_job_open(FileJob *job, Filter *filter) {
    *job = (FileJob){filter,
                     path_beside(filter->output.final_path, ".partial"),
                     path_beside(filter->output.final_path, ".layerspan"),
                     .partial = -1,
                     .lock = -1,
                     .state.input_digest = DIGEST_START};
    if (!job->partial_path || !job->state_path)
        return console_out_of_memory();
    int status = job_settings_create(filter, &job->state.settings);
    status = status ? status : take_lock(job);
    if (status)
        return status;
    interrupt_removes(is_empty(job->lock) ? job->state_path : NULL, NULL);
    status = file_resume(job);
    if (!status && job->has_lines)
        interrupt_offers_resume(job->partial_path);
    return status;
}

static bool write_all(int descriptor, const char *data, size_t bytes) {
    for (ssize_t written; bytes; data += written, bytes -= written)
        if ((written = TEMP_FAILURE_RETRY(write(descriptor, data, bytes))) < 0)
            return false;
    return true;
}

static bool sync_if_due(FileJob *job) {
    double seconds = clock_seconds();
    if (seconds - job->sync_seconds < SYNC_INTERVAL_SECONDS)
        return true;
    job->sync_seconds = seconds;
    return fdatasync(job->lock) == 0 && fdatasync(job->partial) == 0;
}

/* After one failure nothing more is written, or freed space would let later lines skip a gap. */
static ssize_t write_results(void *cookie, const char *data, size_t bytes) {
    FileJob *job = cookie;
    if (!job->has_lines)
        interrupt_offers_resume(job->partial_path);
    job->has_lines = true;
    if (!job->write_errno && !(job_state_update(&job->state, job->lock) &&
                               write_all(job->partial, data, bytes) && sync_if_due(job)))
        job->write_errno = errno;
    errno = job->write_errno;
    return job->write_errno ? 0 : (ssize_t)bytes;
}

static bool write_state(const FileJob *job) {
    char text[JOB_STATE_MAX_BYTES];
    size_t bytes = job_state_format(&job->state, text);
    return bytes && ftruncate(job->lock, 0) == 0 && write_all(job->lock, text, bytes) &&
           fsync(job->lock) == 0;
}

static bool copy_finished_lines(FileJob *job) {
    int finished = open(job->filter->output.final_path, O_RDONLY | O_CLOEXEC);
    if (finished < 0)
        return false;
    off_t offset = 0;
    while (offset < job->kept_bytes &&
           sendfile(job->partial, finished, &offset, job->kept_bytes - offset) > 0) {
    }
    close(finished);
    return offset == job->kept_bytes;
}

static bool create_partial(FileJob *job) {
    interrupt_removes(job->partial_path, job->state_path);
    if (unlink(job->partial_path) != 0 && errno != ENOENT) /* it holds no finished line */
        return false;
    job->partial = open(job->partial_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (job->partial < 0 || !write_state(job) ||
        !output_copy_rights(&job->filter->output, job->partial))
        return false;
    output_sync_folder(&job->filter->output);
    if (!job->extends)
        return true;
    if (!copy_finished_lines(job))
        return false;
    job->has_lines = true;
    interrupt_offers_resume(job->partial_path);
    return true;
}

/* Synced, so that no power cut pairs the dropped lines with the state of their replacements. */
static bool reopen_partial(FileJob *job) {
    job->partial = open(job->partial_path, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    return job->partial >= 0 && ftruncate(job->partial, job->kept_bytes) == 0 &&
           fsync(job->partial) == 0;
}

int file_job_begin(FileJob *job) {
    Output *output = &job->filter->output;
    job->sync_seconds = clock_seconds();
    if (job->has_lines ? reopen_partial(job) : create_partial(job))
        output->stream = fopencookie(job, "w", (cookie_io_functions_t){.write = write_results});
    return output->stream ? 0 : output_cannot_write(output);
}

void file_job_count(FileJob *job, InputPlace place, bool bad) {
    size_t *first = bad ? &job->state.first_bad_line : &job->state.first_good_line;
    *first = *first ? *first : place.taken;
    job->state.lines = place.taken;
    job->state.input_digest = place.digest;
}

static int settle(FileJob *job, int status) {
    if (!status)
        status = file_finish(job);
    if (status && job->has_lines && !is_empty(job->partial)) {
        console_say(LAYERSPAN_FAILED, INTERRUPT_RESUME_ADVICE "%s", job->partial_path);
    } else if (status) {
        unlink(job->partial_path);
        unlink(job->state_path);
    }
    return status;
}

int file_job_close(FileJob *job, int status) {
    Output *output = &job->filter->output;
    if (output->stream) {
        status = status ? status : output_flush(output);
        fclose(output->stream);
        output->stream = NULL;
    }
    if (job->partial >= 0) {
        status = settle(job, status);
        close(job->partial);
    } else if (job->lock >= 0 && is_empty(job->lock)) {
        unlink(job->state_path);
    }
    interrupt_reset();
    if (job->lock >= 0)
        close(job->lock);
    json_decref(job->state.settings);
    free(job->partial_path);
    free(job->state_path);
    return status;
}
