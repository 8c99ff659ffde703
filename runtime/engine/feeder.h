/* The queue in front of an engine's runners. It hands them a segment at a time, from each client in
 * turn and only as they have room, so a long job takes little memory and holds up nobody.
 * What was in a runner that has failed goes to the others.
 *
 * Thread-safe. Its lock is taken before any runner's. */
#pragma once

#include "base/report.h"
#include "runtime/engine/job.h"

typedef struct Feeder Feeder;

Feeder *feeder_create(LayerspanEngine *engine, Error *error);
/* Destroy the jobs, and then the runners, first. */
void feeder_destroy(Feeder *feeder);

/* A RunnerListener. */
void feeder_hear(void *feeder, int replica);

void feeder_note_losses(Feeder *feeder, Reporter reporter);

/* These skip NULL entries. The first also skips jobs that have been started. */
void feeder_start(Feeder *feeder, Job *const *jobs, size_t count);
void feeder_wait_any(Feeder *feeder, Job *const *jobs, size_t count);

/* Afterwards the feeder knows nothing of the job. Unless it had ended, it fails with `reason`,
 * which is NULL for a job that is being destroyed. */
void feeder_cancel(Feeder *feeder, Job *job, const Error *reason);

typedef struct {
    bool ended; /* after which the feeder leaves the job alone */
    JobTimes times;
    int tokens; /* of the segment's output that may be read */
    bool done;  /* so all of that output may */
} JobProgress;

/* `segment` may be past the last. */
JobProgress feeder_progress(Feeder *feeder, const Job *job, size_t segment);

typedef struct {
    size_t unfed; /* segments, now */
    uint64_t segments, input_tokens, output_tokens;
    int lost_replicas;
} FeederTotals;

FeederTotals feeder_totals(Feeder *feeder);

/* False once no runner is left. */
bool feeder_check(Feeder *feeder, Error *error);
