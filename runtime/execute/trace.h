/* A file in the Trace Event Format, which Perfetto reads, written as events come. All but open and
 * destroy are thread-safe. Names go into the JSON as they are, so they must need no escapes. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct Trace Trace;

typedef struct {
    int process, thread; /* from 1 */
} Track;

/* Refuses a path that cannot be written. A file that is there keeps its contents until
 * trace_start, and one that was not is removed again unless trace_start is reached. */
Trace *trace_open(const char *path, Error *error);
void trace_destroy(Trace *trace);

/* Empties the file. Times are counted from here. */
void trace_start(Trace *trace);

void trace_name_process(Trace *trace, int process, const char *name);
void trace_name_track(Trace *trace, Track track, const char *name);

/* Times are of clock_ns. `arguments` is the inside of a JSON object. */
void trace_slice(Trace *trace, Track track, const char *name, int64_t start_ns, int64_t end_ns,
                 const char *arguments);

/* Completes the file and reports the first failed write. Events after either are dropped. */
bool trace_finish(Trace *trace, Error *error);
