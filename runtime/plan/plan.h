/* A plan: which layers run where, in how much memory, and how much may run at once. */
#pragma once

#include "runtime/decode/generation.h"
#include "runtime/model/cost.h"
#include "runtime/model/layout.h"
#include "runtime/plan/machine.h"

/* Weights pass through a host buffer of this size on their way into a stage. */
#define LOAD_CHUNK_BYTES ((size_t)8 << 20)

/* One thread with one device, which serves all the stages on that device. */
typedef struct {
    int place;      /* the first that uses it */
    int threads;    /* CPU only */
    int first_core; /* in Topology.cpus, or NOT_PINNED */
} PlanWorker;

enum { NOT_PINNED = -1 };

typedef struct {
    int place, worker;
    LayerRange layers;
    Target target;
    size_t capacity_bytes; /* its part of its place */
    Layout layout;
    size_t reserve_bytes; /* what the device's libraries take, on a place's first stage */
    double seconds;       /* predicted, for one micro-batch of the workload */
} PlanStage;

typedef struct {
    Limits limits;
    Workload workload;
    int queue_requests; /* submitted at once, this many keep every stage busy */
    size_t host_bytes;  /* all that the process needs besides its stages */
    PlanStage stages[MAX_STAGES];
    int stage_count;
    PlanWorker workers[MAX_STAGES];
    int worker_count;
} Plan;

typedef struct {
    const Program *program;
    const Generation *generation;
    const Machine *machine;
} PlanInput;

/* The plan with the best predicted throughput, using the places in their order. `stages` is 0 to
 * let the planner choose. STATUS_NO_FIT says how much memory is missing. */
bool plan_make(const PlanInput *input, int stages, Plan *plan, Error *error);

/* Once devices and links are up, measures what they really took, and plans again within what is
 * left if that is too little. Workers, links and their sizes stay the same. */
bool plan_revise(const Program *program, const Generation *generation, Machine *machine, Plan *plan,
                 Error *error);

/* The caller frees these. */
char *plan_as_json(const PlanInput *input, const Plan *plan, Error *error);
char *plan_as_text(const PlanInput *input, const Plan *plan, Error *error);

static inline size_t plan_stage_bytes(const PlanStage *stage) {
    return stage->layout.total_bytes + stage->reserve_bytes;
}
