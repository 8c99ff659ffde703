/* Runs steps through a plan's stages, several at a time, with one thread for each device.
 *
 * Every thread takes the steps in the order of submission, and a step's stages in order, which is
 * the global order that transports need. One thread at a time uses a pipeline. After a failure
 * every call fails with the first error.
 *
 * Every rank creates and loads it, and runs its own stages. Rank 0 submits the steps; a Deputy does
 * on the others. */
#pragma once

#include "base/report.h"
#include "runtime/execute/arena.h"
#include "runtime/execute/trace.h"

typedef struct Pipeline Pipeline;

/* Opens the devices and links. The program and the machine must outlive the pipeline. */
Pipeline *pipeline_create(const Program *program, const Machine *machine, const Replica *replica,
                          Error *error);
void pipeline_destroy(Pipeline *pipeline);

/* One note for all the pipelines, if any of their links had to leave NCCL for host memory. */
void pipelines_note_fallbacks(Pipeline *const *pipelines, int count, const Reporter *reporter);

/* Allocates and loads the stages of all, side by side. Their plans may be revisions of the first;
 * those and the weights must outlive them. */
bool pipelines_load(Pipeline *const *pipelines, const Replica *replicas, int count,
                    const WeightSource *weights, const Reporter *reporter, Error *error);

/* Between loading and the first step: times all later steps, and writes them to the trace
 * unless that is NULL. It must have been started and must outlive the pipeline. `replica` is its
 * number in the plan. */
bool pipeline_trace(Pipeline *pipeline, Trace *trace, int replica, Error *error);
/* If tracing, adds the caller's own work from `start_ns` of clock_ns until now. */
void pipeline_trace_turn(Pipeline *pipeline, const char *name, int64_t start_ns);

/* How long a stage has computed; 0 without pipeline_trace. Thread-safe. */
double pipeline_busy_seconds(const Pipeline *pipeline, int stage);

/* A loaded stage's memory, to be looked at while no step is in flight. */
const Arena *pipeline_arena(const Pipeline *pipeline, int stage);

/* The message to fill for the next submission, which is free while fewer than Limits.lanes steps
 * are in flight. A PASS_CROSS step takes its rows from the earliest encoder step that has had
 * none, which must have been waited for. */
Step *pipeline_next_step(Pipeline *pipeline);
bool pipeline_submit(Pipeline *pipeline, Error *error);

/* Whether this rank is rank 0 or has stages. The pipeline is loaded. */
bool pipeline_is_needed(const Pipeline *pipeline);
/* On a follower, fills that message from rank 0. False after the last step, or a failure. One
 * thread may take and submit steps there while another waits for them. */
bool pipeline_take_step(Pipeline *pipeline);

int pipeline_steps_in_flight(const Pipeline *pipeline);

/* Waits for the oldest step. Its candidates last until the next submission. */
const Candidate *pipeline_wait(Pipeline *pipeline, Error *error);
