/* The format's array form, whose closing bracket is optional, so a killed run leaves a trace. */
#include "runtime/execute/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"

/* Microseconds, without the locale's decimal mark. */
#define MICROSECONDS "%" PRId64 ".%03" PRId64

struct Trace {
    char *path;
    bool created, started;
    int64_t start_ns;

    pthread_mutex_t lock; /* guards what follows */
    FILE *file;           /* NULL once finished */
    const char *separator;
    int problem; /* the errno of the first failed write */
};

/* A pipe is refused because its reader could stall the run, or end it by leaving. */
static bool open_file(Trace *trace, Error *error) {
    struct stat old;
    bool exists = stat(trace->path, &old) == 0;
    if (!exists && errno != ENOENT)
        return files_failed("write the trace", trace->path, error);
    if (strcmp(trace->path, "-") == 0 || (exists && S_ISFIFO(old.st_mode)))
        return error_set(error, STATUS_INVALID, "--trace needs a file, and %s is a stream",
                         trace->path);
    trace->file = fopen(trace->path, exists ? "ae" : "wxe");
    trace->created = trace->file && !exists;
    return trace->file || files_failed("write the trace", trace->path, error);
}

Trace *trace_open(const char *path, Error *error) {
    Trace *trace = memory_alloc(1, sizeof *trace, error);
    if (!trace)
        return NULL;
    *trace = (Trace){.path = memory_printf(error, "%s", path),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .separator = "\n"};
    if (trace->path && open_file(trace, error))
        return trace;
    trace_destroy(trace);
    return NULL;
}

void trace_destroy(Trace *trace) {
    if (!trace)
        return;
    Error ignored;
    trace_finish(trace, &ignored);
    if (trace->created && !trace->started)
        unlink(trace->path);
    free(trace->path);
    free(trace);
}

void trace_start(Trace *trace) {
    trace->started = true;
    trace->start_ns = clock_ns();
    bool emptied = ftruncate(fileno(trace->file), 0) == 0 || errno == EINVAL; /* of a device */
    if (!emptied || fputc('[', trace->file) == EOF)
        trace->problem = errno;
}

__attribute__((format(printf, 3, 4))) static void write_event(Trace *trace, Track track,
                                                              const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&trace->lock);
    if (trace->file && !trace->problem &&
        (fprintf(trace->file, "%s{\"pid\":%d,\"tid\":%d,", trace->separator, track.process,
                 track.thread) < 0 ||
         vfprintf(trace->file, format, arguments) < 0))
        trace->problem = errno;
    trace->separator = ",\n";
    pthread_mutex_unlock(&trace->lock);
    va_end(arguments);
}

static void write_name(Trace *trace, Track track, const char *kind, const char *name) {
    write_event(trace, track, "\"ph\":\"M\",\"name\":\"%s\",\"args\":{\"name\":\"%s\"}}", kind,
                name);
}

void trace_name_process(Trace *trace, int process, const char *name) {
    write_name(trace, (Track){process, 0}, "process_name", name);
}

void trace_name_track(Trace *trace, Track track, const char *name) {
    write_name(trace, track, "thread_name", name);
}

void trace_slice(Trace *trace, Track track, const char *name, int64_t start_ns, int64_t end_ns,
                 const char *arguments) {
    int64_t at_ns = MAX(start_ns - trace->start_ns, 0), length_ns = end_ns - start_ns;
    write_event(trace, track,
                "\"ph\":\"X\",\"name\":\"%s\",\"ts\":" MICROSECONDS ",\"dur\":" MICROSECONDS
                ",\"args\":{%s}}",
                name, at_ns / 1000, at_ns % 1000, length_ns / 1000, length_ns % 1000, arguments);
}

bool trace_finish(Trace *trace, Error *error) {
    pthread_mutex_lock(&trace->lock);
    if (trace->file && trace->started && !trace->problem && fputs("\n]\n", trace->file) == EOF)
        trace->problem = errno;
    if (trace->file && fclose(trace->file) != 0 && !trace->problem)
        trace->problem = errno;
    trace->file = NULL;
    int problem = trace->problem;
    pthread_mutex_unlock(&trace->lock);
    return !problem || error_set(error, STATUS_FAILED, "the trace %s is incomplete: %s",
                                 trace->path, strerror(problem));
}
