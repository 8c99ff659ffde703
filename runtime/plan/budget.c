#include "runtime/plan/budget.h"

#include <sys/param.h>

#include "base/memory.h"
#include "runtime/schedule/request.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/transport/transport.h"

/* Estimates, except the first two, which are rounded up from measured resident memory. A context
 * and NCCL's kernel each hold a stack for every thread that the card can run, so they grow with
 * its multiprocessors. */
#define PROGRAM_BYTES (64 * MIB)
#define CPU_WORKER_BYTES (48 * MIB)
#define CPU_THREAD_BYTES MIB
#define CUDA_HOST_BYTES (768 * MIB)
#define GPU_WORKER_HOST_BYTES (256 * MIB)
#define CONTEXT_BYTES(multiprocessors) (64 * MIB + 3584 * KIB * (multiprocessors))
#define WORKSPACE_BYTES (64 * MIB)
#define NCCL_BYTES(multiprocessors) (96 * MIB + 2 * MIB * (multiprocessors))

static const Place *stage_place(const Machine *machine, const Plan *plan, int stage) {
    return &machine->places[plan->stages[stage].place];
}

static bool link_is_nccl(const Machine *machine, const Plan *plan, int from_stage) {
    return machine_links_by_nccl(machine, stage_place(machine, plan, from_stage),
                                 stage_place(machine, plan, from_stage + 1));
}

size_t budget_reserve_bytes(const Machine *machine, const Plan *plan, int place) {
    if (!machine->places[place].is_gpu)
        return 0;
    bool uses_nccl = false;
    for (int s = 0; s + 1 < plan->stage_count; s++)
        if (plan->stages[s].place == place || plan->stages[s + 1].place == place)
            uses_nccl |= link_is_nccl(machine, plan, s);
    size_t multiprocessors = machine->places[place].gpu.multiprocessors;
    return CONTEXT_BYTES(multiprocessors) + WORKSPACE_BYTES + LATE_RESERVE_BYTES +
           (uses_nccl ? NCCL_BYTES(multiprocessors) : 0);
}

size_t budget_host_bytes(const PlanInput *input, const Plan *plan) {
    const Machine *machine = input->machine;
    const Description *model = &input->program->description;
    const Limits *limits = &plan->limits;
    size_t stream_bytes = layout_stream_bytes(input->program, limits->step_rows);
    size_t bytes = PROGRAM_BYTES + tokenizer_host_bytes(model->vocabulary) +
                   PASS_COUNT * layout_stream_bytes(input->program, model->positions) +
                   plan->queue_requests * request_worst_bytes(model, input->generation) +
                   limits->cache_slots * sizeof(int32_t) +
                   limits->lanes * (step_bytes(limits, limits->step_words) + stream_bytes +
                                    layout_candidate_bytes(limits, limits->head_rows));
    bool any_gpu = false;
    for (const PlanWorker *worker = plan->workers; worker < plan->workers + plan->worker_count;
         worker++) {
        bool is_gpu = machine->places[worker->place].is_gpu;
        any_gpu |= is_gpu;
        bytes +=
            LOAD_CHUNK_BYTES + (is_gpu ? GPU_WORKER_HOST_BYTES
                                       : CPU_WORKER_BYTES + worker->threads * CPU_THREAD_BYTES);
    }
    for (int s = 0; s + 1 < plan->stage_count; s++)
        if (plan->stages[s].worker != plan->stages[s + 1].worker && !link_is_nccl(machine, plan, s))
            bytes += local_transport_link_bytes(limits->lanes, stream_bytes);
    return bytes + (any_gpu ? CUDA_HOST_BYTES : 0);
}

/* Places on one device get their caps, and the uncapped ones share the rest. If that is more than
 * the device has free, all shrink in proportion. */
size_t budget_capacity_bytes(const Machine *machine, const Plan *plan, int place) {
    const Place *own = &machine->places[place];
    size_t host_free = machine->host.available_bytes;
    size_t free_bytes =
        own->is_gpu ? own->gpu.free_bytes : host_free - MIN(plan->host_bytes, host_free);
    size_t capped_bytes = 0, uncapped = 0;
    for (int p = 0; p <= plan->stages[plan->stage_count - 1].place; p++) {
        if (machine_same_device(own, &machine->places[p])) {
            capped_bytes += machine->places[p].cap_bytes;
            uncapped += !machine->places[p].cap_bytes;
        }
    }
    if (!own->cap_bytes)
        return (free_bytes - MIN(capped_bytes, free_bytes)) / MAX(uncapped, 1);
    if (capped_bytes <= free_bytes)
        return own->cap_bytes;
    return (size_t)((double)own->cap_bytes / (double)capped_bytes * (double)free_bytes);
}

Rates budget_rates(const Place *place, int threads) {
    if (place->is_gpu)
        return (Rates){place->gpu.flops_per_second[place->dtype], place->gpu.bytes_per_second,
                       3e-6};
    /* A nominal core. Its ratio of arithmetic to bandwidth is what shapes a plan. */
    return (Rates){100e9 * threads, 12e9 * threads, 2e-6};
}
