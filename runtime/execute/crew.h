/* One thread for each of a fabric's devices on this rank. Every thread runs every task, in the
 * order of submission. After a failure every call fails with the first error. */
#pragma once

#include "runtime/execute/fabric.h"
#include "runtime/execute/loading.h"

/* How often a wait looks up, to report progress or to notice that another device has died. */
enum { LOOK_UP_MS = 100 };

typedef struct Crew Crew;

/* Tasks are numbered from 0. */
typedef bool CrewTask(void *context, int worker, uint64_t task, Error *error);

/* The fabric must outlive the crew. */
Crew *crew_create(Fabric *fabric, CrewTask *task, void *context, Error *error);
/* Ends the threads. Unless there was a failure, they first do the submitted tasks. */
void crew_join(Crew *crew);
/* Joins too. */
void crew_destroy(Crew *crew);

/* Returns how many tasks there are now. */
uint64_t crew_submit(Crew *crew);

/* Waits up to LOOK_UP_MS for every thread to have done so many tasks. */
bool crew_wait(Crew *crew, uint64_t tasks, bool *done, Error *error);

/* Gives each crew a task that loads, waits for all, and reports on the way. Together they load
 * `copies` of the program. */
bool crews_load(Crew *const *crews, int count, const Program *program, int copies,
                LoadProgress *progress, size_t total_bytes, const Reporter *reporter, Error *error);

static inline bool crew_load(Crew *crew, const Program *program, int copies, LoadProgress *progress,
                             size_t total_bytes, const Reporter *reporter, Error *error) {
    return crews_load(&crew, 1, program, copies, progress, total_bytes, reporter, error);
}

/* These two may be called from any thread. The first keeps the first error, which is the cause,
 * puts that in *error, frees whoever waits, and is false. */
bool crew_fail(Crew *crew, Error *error);
bool crew_check(Crew *crew, Error *error);
