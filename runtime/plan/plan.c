/* Tries each number of stages with each batch size, and keeps the fastest that fits. */
#include "runtime/plan/plan.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "partition/search.h"
#include "runtime/plan/budget.h"
#include "runtime/schedule/request.h"

enum {
    TYPICAL_TOKENS = 32,       /* in and out: the workload that plans are timed for */
    CACHED_INPUT_TOKENS = 128, /* a full batch fits the cache with inputs up to this long */
    PROMPT_STEP_ROWS = 1024,
    MAX_CPU_ROWS = 256,
    MAX_GPU_ROWS = 512,
};

/* More devices or memory are taken only for at least this gain. */
#define WORTHWHILE_SPEEDUP 1.02

typedef struct {
    Plan plan;
    size_t shortfall_bytes;
    double tokens_per_second;
} Trial;

static void assign_places(const Machine *machine, int stages, Plan *plan) {
    int places = MIN(stages, machine->place_count);
    plan->stage_count = stages;
    for (int s = 0; s < stages; s++)
        plan->stages[s].place = s * places / stages;
}

/* CPU places run side by side on their own cores, unless there are too few threads for that. */
static void assign_workers(const Machine *machine, Plan *plan) {
    int places = plan->stages[plan->stage_count - 1].place + 1, cpu_places = 0, cpu_workers = 0;
    for (int p = 0; p < places; p++)
        cpu_places += !machine->places[p].is_gpu;
    int teams = machine->threads >= cpu_places ? cpu_places : 1;
    /* A process that leaves cores free may have neighbours, which would pin to the same ones. */
    bool pinned = machine->host.owns_cores && machine->threads == machine->host.cores;
    for (PlanStage *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        const Place *place = &machine->places[stage->place];
        for (stage->worker = 0; stage->worker < plan->worker_count; stage->worker++) {
            const Place *other = &machine->places[plan->workers[stage->worker].place];
            if (place == other ||
                (machine_same_device(place, other) && (place->is_gpu || teams == 1)))
                break;
        }
        PlanWorker *worker = &plan->workers[stage->worker];
        if (stage->worker == plan->worker_count) {
            plan->worker_count++;
            *worker = (PlanWorker){stage->place, 1, NOT_PINNED};
            if (!place->is_gpu) {
                int first = machine->threads * cpu_workers / teams;
                worker->threads = machine->threads * ++cpu_workers / teams - first;
                worker->first_core = pinned ? first : NOT_PINNED;
            }
        }
        stage->target =
            (Target){place->is_gpu ? &cuda_sizes : &cpu_sizes, place->dtype, worker->threads};
    }
}

static int step_rows_for(const Description *model) {
    /* The encoder takes an input whole; a prompt can be read in parts. */
    int rows = model->encoder.layers ? model->positions : MIN(model->positions, PROMPT_STEP_ROWS);
    return MAX(rows, 2 * MAX_BEAMS);
}

static void set_limits(const PlanInput *input, int requests_per_step, int steps, Plan *plan) {
    const Description *model = &input->program->description;
    const Generation *generation = input->generation;
    int requests = requests_per_step * steps, head_rows = requests_per_step * generation->beams;
    int typical_slots =
        request_max_slots(model, generation, MIN(CACHED_INPUT_TOKENS, model->positions / 2 + 1));
    plan->limits = (Limits){
        .lanes = plan->worker_count + 1, /* the spare one covers the host's turn */
        .overlap = plan->worker_count,
        .step_rows = step_rows_for(model),
        .head_rows = head_rows,
        .running_rows = requests * generation->beams,
        .max_candidates = generation_candidates(generation),
        .cache_slots = (int)MIN((int64_t)requests * typical_slots, INT32_MAX),
        .step_words = head_rows * request_worst_row_words(model, generation),
    };
    plan->limits.cache_slots =
        MAX(plan->limits.cache_slots, request_worst_slots(model, generation));
    plan->limits.step_words = MAX(plan->limits.step_words, plan->limits.step_rows);
    plan->queue_requests = 2 * requests + 32;
    plan->workload =
        (Workload){requests_per_step, generation->beams, TYPICAL_TOKENS,
                   MAX(MIN(TYPICAL_TOKENS, generation_max_length(generation, 1) - 1), 1)};
}

static Layout layout_of(const PlanInput *input, const Plan *plan, const PlanStage *stage,
                        LayerRange layers) {
    return layout_stage(input->program, &plan->limits, &stage->target, layers,
                        plan->stage_count > 1, NULL, NULL);
}

static int places_on_worker(const Plan *plan, int worker) {
    int count = 0;
    for (int s = 0; s < plan->stage_count; s++)
        count += plan->stages[s].worker == worker &&
                 (!s || plan->stages[s].place != plan->stages[s - 1].place);
    return count;
}

/* `stage` is the place's first. Fills seconds[layer_count] and costs[layer_count]. */
static PartitionHost describe_host(const PlanInput *input, Plan *plan, PlanStage *stage,
                                   double *seconds, LayerCost *costs) {
    Rates rates = budget_rates(&input->machine->places[stage->place], stage->target.threads);
    cost_layer_seconds(input->program, &plan->limits, &plan->workload, stage->target.dtype, &rates,
                       seconds);
    size_t shared_bytes = layout_of(input, plan, stage, (LayerRange){0, 0}).total_bytes;
    int turns = places_on_worker(plan, stage->worker), stages = 0;
    for (int layer = 0; layer < input->program->layer_count; layer++) {
        Layout alone = layout_of(input, plan, stage, (LayerRange){layer, layer + 1});
        costs[layer] = (LayerCost){alone.total_bytes - shared_bytes, seconds[layer] * turns};
    }
    for (int s = 0; s < plan->stage_count; s++)
        stages += plan->stages[s].place == stage->place;
    stage->reserve_bytes = budget_reserve_bytes(input->machine, plan, stage->place);
    return (PartitionHost){budget_capacity_bytes(input->machine, plan, stage->place),
                           stages * shared_bytes + stage->reserve_bytes, stages, costs};
}

/* Stages of one place each get what they need and an equal part of the difference. */
static void share_capacity(PlanStage *stages, const PartitionHost *host) {
    int64_t spare_bytes = (int64_t)host->capacity_bytes;
    for (int s = 0; s < host->stages; s++)
        spare_bytes -= (int64_t)plan_stage_bytes(&stages[s]);
    for (int s = 0; s < host->stages; s++) {
        int64_t part = spare_bytes / (host->stages - s);
        stages[s].capacity_bytes = plan_stage_bytes(&stages[s]) + part;
        spare_bytes -= part;
    }
}

static double predict_rate(const Plan *plan) {
    double busy[MAX_STAGES] = {0}, slowest = 0, total = 0;
    for (const PlanStage *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        busy[stage->worker] += stage->seconds;
        slowest = fmax(slowest, busy[stage->worker]);
        total += stage->seconds;
    }
    double batches = (double)plan->limits.running_rows / plan->limits.head_rows;
    return plan->workload.requests * plan->workload.output_tokens / fmax(slowest, total / batches);
}

static bool place_layers(const PlanInput *input, Trial *trial, Error *error) {
    Plan *plan = &trial->plan;
    int layers = input->program->layer_count, places = 0, ends[MAX_STAGES];
    AUTO_FREE double *seconds = memory_alloc(plan->stage_count, layers * sizeof *seconds, error);
    AUTO_FREE LayerCost *costs = memory_alloc(plan->stage_count, layers * sizeof *costs, error);
    if (!seconds || !costs)
        return false;
    PartitionHost hosts[MAX_STAGES];
    PartitionScore score;
    for (int s = 0; s < plan->stage_count; s += hosts[places++].stages)
        hosts[places] = describe_host(input, plan, &plan->stages[s], seconds + places * layers,
                                      costs + places * layers);
    if (!partition_search(hosts, places, layers, ends, &score, error))
        return false;
    for (int s = 0; s < plan->stage_count; s++) {
        PlanStage *stage = &plan->stages[s];
        stage->layers = (LayerRange){s ? ends[s - 1] : 0, ends[s]};
        stage->layout = layout_of(input, plan, stage, stage->layers);
        for (int layer = stage->layers.first; layer < stage->layers.end; layer++)
            stage->seconds += seconds[stage->place * layers + layer];
    }
    for (int p = 0, s = 0; p < places; s += hosts[p++].stages)
        share_capacity(&plan->stages[s], &hosts[p]);
    trial->shortfall_bytes = score.shortfall_bytes;
    trial->tokens_per_second = predict_rate(plan);
    return true;
}

static bool consider(const PlanInput *input, const Plan *skeleton, int requests_per_step, int steps,
                     Trial *best, Error *error) {
    Trial trial = {*skeleton};
    set_limits(input, requests_per_step, steps, &trial.plan);
    trial.plan.host_bytes = budget_host_bytes(input, &trial.plan);
    if (!place_layers(input, &trial, error))
        return false;
    if (trial.shortfall_bytes < best->shortfall_bytes ||
        (!trial.shortfall_bytes &&
         trial.tokens_per_second > best->tokens_per_second * WORTHWHILE_SPEEDUP))
        *best = trial;
    return true;
}

/* 1, 2, 3, 4, 6, 8, 12, 16 and so on. */
static int next_batch_size(int requests) {
    bool power_of_two = !(requests & (requests - 1));
    return requests + MAX(requests / (power_of_two ? 2 : 3), 1);
}

static bool consider_stages(const PlanInput *input, int stages, Trial *best, Error *error) {
    Plan skeleton = {0};
    assign_places(input->machine, stages, &skeleton);
    assign_workers(input->machine, &skeleton);
    bool on_gpu = input->machine->places[skeleton.stages[stages - 1].place].is_gpu;
    int max_rows =
        MIN(on_gpu ? MAX_GPU_ROWS : MAX_CPU_ROWS, step_rows_for(&input->program->description));
    int max_requests = max_rows / input->generation->beams;
    /* The first trial is the smallest there is: one request at a time. */
    if (!consider(input, &skeleton, 1, 1, best, error))
        return false;
    for (int requests = 1;; requests = MIN(next_batch_size(requests), max_requests)) {
        /* A GPU step is short enough for the host's turn to matter, so the spare lane is kept
         * full too. */
        int steps = skeleton.worker_count + (on_gpu && requests == max_requests);
        if (!consider(input, &skeleton, requests, steps, best, error))
            return false;
        if (requests == max_requests)
            return true;
    }
}

static bool refuse(const Machine *machine, const Trial *closest, Error *error) {
    const Plan *plan = &closest->plan;
    size_t needed[MAX_STAGES] = {0}, capacity[MAX_STAGES] = {0};
    for (const PlanStage *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        needed[stage->place] += plan_stage_bytes(stage);
        capacity[stage->place] += stage->capacity_bytes;
    }
    char places[sizeof error->message] = "";
    for (int p = 0; p <= plan->stages[plan->stage_count - 1].place; p++) {
        size_t used = strlen(places);
        snprintf(places + used, sizeof places - used, "%s%s needs %s and has %s", p ? ", " : "",
                 machine->places[p].name, size_text(needed[p]).text, size_text(capacity[p]).text);
    }
    return error_set(error, STATUS_NO_FIT,
                     "the model does not fit: it is %s short, even for one request at a time (%s)",
                     size_text(closest->shortfall_bytes).text, places);
}

bool plan_make(const PlanInput *input, int stages, Plan *plan, Error *error) {
    int layers = input->program->layer_count;
    if (stages > layers)
        return error_set(error, STATUS_INVALID,
                         "%d stages are too many: with its head, the model has %d layers", stages,
                         layers);
    int most = stages ? stages : MIN(input->machine->place_count, layers);
    Trial best = {.shortfall_bytes = SIZE_MAX};
    for (int count = stages ? stages : 1; count <= most; count++)
        if (!consider_stages(input, count, &best, error))
            return false;
    *plan = best.plan;
    return !best.shortfall_bytes || refuse(input->machine, &best, error);
}

bool plan_revise(const Program *program, const Generation *generation, Machine *machine, Plan *plan,
                 Error *error) {
    bool short_of_memory = false;
    for (int w = 0; w < plan->worker_count; w++) {
        const Place *device = &machine->places[plan->workers[w].place];
        GpuInfo now;
        if (!device->is_gpu)
            continue;
        if (!machine->cuda->describe_gpu(device->index, &now, error))
            return false;
        size_t arena_bytes = 0, reserve_bytes = 0;
        for (int s = 0; s < plan->stage_count; s++) {
            arena_bytes += plan->stages[s].worker == w ? plan->stages[s].layout.total_bytes : 0;
            reserve_bytes += plan->stages[s].worker == w ? plan->stages[s].reserve_bytes : 0;
        }
        short_of_memory |= arena_bytes + LATE_RESERVE_BYTES > now.free_bytes;
        /* A new plan sets the whole reserve aside again, so the part already taken is added back.
         */
        size_t free_bytes = now.free_bytes + reserve_bytes - LATE_RESERVE_BYTES;
        for (Place *place = machine->places; place < machine->places + machine->place_count;
             place++)
            if (machine_same_device(place, device))
                place->gpu.free_bytes = MIN(place->gpu.free_bytes, free_bytes);
    }
    return !short_of_memory ||
           plan_make(&(PlanInput){program, generation, machine}, plan->stage_count, plan, error);
}
