/* The thread that drives a pipeline from a scheduler: schedule, submit, wait, commit. Every
 * function but create and destroy is thread-safe. */
#pragma once

#include "runtime/engine/tally.h"
#include "runtime/execute/pipeline.h"
#include "runtime/schedule/scheduler.h"

typedef struct Runner Runner;

/* Called on the runner's thread, without its lock, when requests have ended, a watched one has
 * moved on, or the pipeline has failed. */
typedef struct {
    void (*hear)(void *user, int replica);
    void *user;
    int replica;
} RunnerListener;

/* Everything is borrowed. */
Runner *runner_create(Pipeline *pipeline, const Program *program, const Replica *replica,
                      bool tallies, RunnerListener listener, Error *error);
/* Waits for the steps in flight. Every request in it must have been cancelled. */
void runner_destroy(Runner *runner);

/* Requests that are added between these two calls reach the scheduler together. The three
 * functions after the first are for that time only. */
void runner_begin_adding(Runner *runner);
size_t runner_requests(const Runner *runner);
bool runner_has_room(const Runner *runner);
/* The request is borrowed until runner_take_ended returns it, or the runner fails or is destroyed.
 */
void runner_add(Runner *runner, Request *request);
void runner_end_adding(Runner *runner);

void runner_cancel(Runner *runner, Request *request);

/* A request that has its outcome, or NULL. */
Request *runner_take_ended(Runner *runner);

/* False once the pipeline has failed. No request ends after that. */
bool runner_check(Runner *runner, Error *error);

Occupancy runner_occupancy(Runner *runner);

/* All zero unless it tallies. */
Totals runner_totals(Runner *runner);
