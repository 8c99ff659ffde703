#include "runtime/train/workshop.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/ranks/pulse.h"
#include "runtime/train/courier.h"
#include "runtime/train/journeys.h"

static int stage_count(const TrainPlan *plan) {
    return plan->depth * plan->replica_count;
}

static void wire_both_ways(Wiring *wiring, int first, int second) {
    wiring->links[wiring->link_count++] = (PlanLink){first, second};
    wiring->links[wiring->link_count++] = (PlanLink){second, first};
}

bool workshop_open(Workshop *shop, const Trainee *trainee, const Machine *machine,
                   const TrainPlan *plan, Error *error) {
    shop->trainee = trainee;
    shop->machine = machine;
    Wiring wiring = {
        plan->workers, plan->worker_count, .lanes = train_lanes(plan->depth, plan->replica_count),
        .max_bytes = train_transfer_bytes(trainee, &plan->limits, plan->replica_count)};
    for (int s = 0, depth = plan->depth; s < stage_count(plan); s++) {
        wiring.stages[s] = (WiredStage){plan->stages[s].place, plan->stages[s].worker};
        if (s % depth)
            wire_both_ways(&wiring, s - 1, s);
        else if (depth > 2)
            wire_both_ways(&wiring, s, s + depth - 1);
        if (s >= depth)
            wire_both_ways(&wiring, s - depth, s);
    }
    return fabric_open(&shop->fabric, machine, &wiring, error);
}

void workshop_close(Workshop *shop) {
    crew_destroy(shop->crew);
    fabric_disconnect(&shop->fabric);
    for (int i = 0; i < MAX_STAGES; i++) {
        Device *device = shop->fabric.devices[i];
        if (shop->fences[i])
            device->backend->destroy_fence(device, shop->fences[i]);
        train_stage_close(&shop->stages[i]);
    }
    if (shop->exchange.messages) {
        Device *owner = fabric_host_memory_owner(&shop->fabric);
        owner->backend->release_host(owner, shop->exchange.messages);
    }
    fabric_close(&shop->fabric);
    free(shop->own_values);
    free(shop->rehearsed);
}

bool workshop_finish(Workshop *shop, int worker, Error *error) {
    Device *device = shop->fabric.devices[worker];
    Fence *fence = shop->fences[worker];
    bool ok = device->backend->record_fence(device, fence, error);
    for (bool reached = false; ok && !reached;)
        ok = device->backend->wait_fence(device, fence, LOOK_UP_MS, &reached, error) &&
             (reached || crew_check(shop->crew, error));
    return ok;
}

static bool load_stage(Workshop *shop, int index, Error *error) {
    const TrainPlan *plan = shop->plan;
    TrainStageMemory *stage = &shop->stages[index];
    return train_stage_open(stage, shop->fabric.devices[plan->stages[index].worker], shop->trainee,
                            plan, index, MAX(shop->machine->threads / plan->worker_count, 1),
                            error) &&
           slots_load(stage, shop->weights, shop->order.seed, &shop->progress, error);
}

/* The orders that involve no other stage. */
static bool work_alone(Workshop *shop, int index, Error *error) {
    const Order *order = &shop->order;
    TrainStageMemory *stage = &shop->stages[index];
    switch (order->kind) {
    case ORDER_LOAD:
        return load_stage(shop, index, error);
    case ORDER_REHEARSE:
        return journeys_rehearse(shop, index, error);
    case ORDER_MEASURE:
        return optimizer_measure(stage, order->scale, &shop->exchange.squares[index], error);
    case ORDER_STEP:
        return optimizer_step(stage, order->rule, error);
    case ORDER_DISCARD:
        return optimizer_discard(stage, error);
    default:
        if (!train_share_holds(stage->share, shop->trainee, order->rows.weight))
            return true;
        if (order->kind == ORDER_WRITE)
            return slots_write(stage, order->rows, shop->exchange.values, error);
        return index >= shop->plan->depth ||
               slots_read(stage, order->rows, shop->exchange.values, error);
    }
}

static bool work(void *context, int worker, uint64_t task, Error *error) {
    (void)task;
    Workshop *shop = context;
    if (shop->order.kind == ORDER_ROUND)
        return journeys_run_round(shop, worker, error) && workshop_finish(shop, worker, error);
    if (shop->order.kind == ORDER_SUM)
        return journeys_sum(shop, worker, error) && workshop_finish(shop, worker, error);
    workshop_count_busy(shop, 1);
    bool ok = true;
    for (int s = 0; ok && s < stage_count(shop->plan); s++)
        ok = shop->plan->stages[s].worker != worker || work_alone(shop, s, error) ||
             error_wrap(error, "stage %d", s);
    ok = ok && workshop_finish(shop, worker, error);
    workshop_count_busy(shop, -1);
    return ok;
}

typedef struct {
    unsigned changes, progress;
    int idle_ms;
} Watch;

/* Only time in which every worker waits for a transfer counts, so no stage is too slow. */
static bool watch_links(Workshop *shop, Watch *watch, Error *error) {
    unsigned changes = shop->changes;
    bool busy = shop->busy_workers || changes != watch->changes;
    if (busy)
        pulse_note_progress();
    unsigned progress = ranks_count() > 1 ? pulse_progress() : 0;
    bool idle = workshop_uses_nccl(shop) && !busy && progress == watch->progress;
    *watch = (Watch){changes, progress, idle ? watch->idle_ms + LOOK_UP_MS : 0};
    return fabric_check(&shop->fabric, error) &&
           (watch->idle_ms < shop->fabric.deadline_ms ||
            error_set(error, STATUS_FAILED,
                      "the links between the GPUs have delivered nothing for %g s; --transport "
                      "local avoids them",
                      shop->fabric.deadline_ms / 1e3));
}

static bool do_own_part(Workshop *shop, Error *error) {
    uint64_t tasks = crew_submit(shop->crew);
    Watch watch = {0};
    for (bool done = false; !done;) {
        if (!crew_wait(shop->crew, tasks, &done, error) ||
            !(done || watch_links(shop, &watch, error))) {
            crew_fail(shop->crew, error);
            crew_join(shop->crew); /* the workers may still be using the caller's values */
            return false;
        }
    }
    return true;
}

bool workshop_carry_out(Workshop *shop, const Order *order, Error *error) {
    if (!crew_check(shop->crew, error))
        return false;
    shop->order = *order;
    return ranks_order(DUTY_TRAIN, error) &&
           ranks_conclude(courier_deliver(shop, error) && do_own_part(shop, error) &&
                              courier_return(shop, error),
                          error);
}

static bool open_exchange(Workshop *shop, Error *error) {
    const TrainPlan *plan = shop->plan;
    size_t items = (size_t)plan->replica_count * plan->limits.round;
    size_t message_bytes = items * micro_batch_bytes(&plan->limits);
    size_t square_bytes = stage_count(plan) * sizeof(Squares);
    size_t loss_bytes = items * plan->limits.rows[SIDE_TARGET] * sizeof(RowLoss);
    char *memory = transport_alloc_near(shop->fabric.host, fabric_host_memory_owner(&shop->fabric),
                                        message_bytes + square_bytes + loss_bytes, error);
    if (memory)
        shop->exchange = (Exchange){memory, (RowLoss *)(memory + message_bytes + square_bytes),
                                    (Squares *)(memory + message_bytes)};
    return memory;
}

static bool start_crew(Workshop *shop, Error *error) {
    for (int worker = 0; worker < shop->fabric.device_count; worker++) {
        Device *device = shop->fabric.devices[worker];
        if (device && !(shop->fences[worker] = device->backend->create_fence(device, error)))
            return false;
    }
    shop->crew = crew_create(&shop->fabric, work, shop, error);
    return shop->crew;
}

bool workshop_load(Workshop *shop, const TrainPlan *plan, const WeightSource *weights,
                   uint64_t seed, const Reporter *reporter, Error *error) {
    shop->plan = plan;
    shop->weights = weights;
    shop->order = (Order){ORDER_LOAD, .seed = seed};
    shop->rehearsed =
        memory_alloc((size_t)plan->replica_count * SIDES, workshop_shapes(shop), error);
    if (!shop->rehearsed || !courier_deliver(shop, error) || !open_exchange(shop, error) ||
        !start_crew(shop, error))
        return false;
    size_t total_bytes = 0;
    for (int s = 0; s < stage_count(plan); s++)
        total_bytes += plan->stages[s].layout.weight_bytes;
    return crew_load(shop->crew, shop->trainee->program, plan->replica_count, &shop->progress,
                     total_bytes, reporter, error);
}
