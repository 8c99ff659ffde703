#include "runtime/train/journeys.h"

#include <sys/param.h>

#include "base/memory.h"
#include "runtime/train/itinerary.h"

typedef struct Journey Journey;

typedef struct {
    void *data;
    size_t bytes;
} Parcel;

/* Items on a route whose stations are the stages first_stage, first_stage + stride and so on. */
struct Journey {
    Workshop *shop;
    int worker;
    Route route;
    int first_stage, stride;
    Block block; /* of a sum */
    /* What the task sends, or where it arrives. */
    Parcel (*parcel)(const Journey *journey, const Task *task, bool arriving);
    bool (*perform)(const Journey *journey, const Task *task, Error *error);
};

static int stage_index(const Journey *journey, int station) {
    return journey->first_stage + station * journey->stride;
}

static const TrainStageMemory *stage_at(const Journey *journey, int station) {
    return &journey->shop->stages[stage_index(journey, station)];
}

static bool is_own(const Journey *journey, int station) {
    return station != NO_STATION &&
           journey->shop->plan->stages[stage_index(journey, station)].worker == journey->worker;
}

static int lane_of(const Journey *journey, const Task *task) {
    const TrainPlan *plan = journey->shop->plan;
    return task->item % train_lanes(plan->depth, plan->replica_count);
}

static void *mailbox_of(const Journey *journey, const Task *task, int station) {
    const TrainStageMemory *stage = stage_at(journey, station);
    return train_stage_copy(stage, stage->layout.mailbox, lane_of(journey, task));
}

static bool transfer(const Journey *journey, const Task *task, bool arriving, Error *error) {
    Fabric *fabric = &journey->shop->fabric;
    PlanLink link = {stage_index(journey, task->station), stage_index(journey, task->to)};
    Parcel parcel = journey->parcel(journey, task, arriving);
    int lane = lane_of(journey, task);
    return arriving ? fabric_receive(fabric, link, lane, parcel.data, parcel.bytes, error)
                    : fabric_send(fabric, link, lane, parcel.data, parcel.bytes, error);
}

/* Receives what other workers' tasks sent here, from *next up to `end`. */
static bool catch_up(const Journey *journey, const Task **next, const Task *end, Error *error) {
    for (; *next < end; ++*next)
        if (!is_own(journey, (*next)->station) && is_own(journey, (*next)->to) &&
            !transfer(journey, *next, true, error))
            return false;
    return true;
}

/* Waiting at both ends of the work tells a link that hangs from a stage that is slow. */
static bool perform_watched(const Journey *journey, const Task *task, Error *error) {
    Workshop *shop = journey->shop;
    if (!workshop_uses_nccl(shop))
        return journey->perform(journey, task, error);
    if (!workshop_finish(shop, journey->worker, error))
        return false;
    workshop_count_busy(shop, 1);
    bool ok =
        journey->perform(journey, task, error) && workshop_finish(shop, journey->worker, error);
    workshop_count_busy(shop, -1);
    return ok;
}

/* A receive is made as late as the global order allows, since later work waits for it. */
static bool take_turn(const Journey *journey, const Task *task, const Task **unseen, Error *error) {
    const Task *needed = task;
    while (needed > *unseen && needed[-1].item != task->item)
        needed--;
    if (!crew_check(journey->shop->crew, error) || !catch_up(journey, unseen, needed, error) ||
        !perform_watched(journey, task, error))
        return false;
    return task->to == NO_STATION ||
           (catch_up(journey, unseen, task, error) && transfer(journey, task, false, error) &&
            (!is_own(journey, task->to) || transfer(journey, task, true, error)));
}

static bool travel(const Journey *journey, Error *error) {
    size_t count;
    AUTO_FREE Task *tasks = itinerary_make(&journey->route, &count, error);
    const Task *unseen = tasks;
    for (size_t i = 0; tasks && i < count; i++)
        if (is_own(journey, tasks[i].station) && !take_turn(journey, &tasks[i], &unseen, error))
            return error_wrap(error, "stage %d", stage_index(journey, tasks[i].station));
    return tasks;
}

static int replica_of(const Journey *journey) {
    return journey->first_stage / journey->route.stations;
}

static Parcel stream_parcel(const Journey *journey, const Task *task, bool arriving) {
    const MicroBatch *batch = workshop_message(journey->shop, replica_of(journey), task->item);
    return (Parcel){mailbox_of(journey, task, arriving ? task->to : task->station),
                    train_stream_bytes(journey->shop->trainee, batch->rows)};
}

static bool upload_message(const Visit *visit, Error *error) {
    const TrainStageMemory *stage = visit->stage;
    return stage->device->backend->upload(
        stage->device, train_stage_copy(stage, stage->layout.message, visit->lane), visit->batch,
        micro_batch_bytes(stage->limits), error);
}

static bool play_layers(const Visit *visit, bool forward, Error *error) {
    LayerRange layers = visit->stage->share->layers;
    for (int i = 0; i < layers.end - layers.first; i++)
        if (!(forward ? playback_forward(visit, layers.first + i, error)
                      : playback_backward(visit, layers.end - 1 - i, error)))
            return false;
    return true;
}

static bool visit_stage(const Journey *journey, const Task *task, Error *error) {
    const Workshop *shop = journey->shop;
    const TrainStageMemory *stage = stage_at(journey, task->station);
    Visit visit = {
        stage, workshop_message(shop, replica_of(journey), task->item), lane_of(journey, task),
        task->item % train_share_in_flight(stage->share, stage->limits), shop->order.round.purpose};
    if (task->kind == TASK_START)
        return upload_message(&visit, error) && playback_forward(&visit, EMBEDDING_LAYER, error);
    if (task->kind == TASK_END)
        return playback_backward(&visit, EMBEDDING_LAYER, error);
    bool forward = task->kind == TASK_FORWARD, has_head = stage->layout.losses.bytes;
    if ((forward && !has_head && !upload_message(&visit, error)) ||
        !play_layers(&visit, forward, error))
        return false;
    return !has_head || forward == journey->route.returns ||
           stage->device->backend->download(
               stage->device, workshop_losses(shop, replica_of(journey), task->item),
               train_stage_region(stage, stage->layout.losses),
               visit.batch->rows[SIDE_TARGET] * sizeof(RowLoss), error);
}

bool journeys_run_round(Workshop *shop, int worker, Error *error) {
    const TrainPlan *plan = shop->plan;
    int stage = 0;
    while (plan->stages[stage].worker != worker)
        stage++;
    int replica = stage / plan->depth;
    Route route = {plan->depth, shop->order.round.counts[replica], .is_ring = true,
                   .returns = shop->order.round.purpose.trains};
    return travel(&(Journey){shop, worker, route, replica * plan->depth, 1, .parcel = stream_parcel,
                             .perform = visit_stage},
                  error);
}

static Parcel gradient_part(const Journey *journey, int station, int item) {
    const TrainStageMemory *stage = stage_at(journey, station);
    Region whole = stage->layout.blocks[journey->block][SLOT_GRADIENT];
    size_t done = item * stage->layout.mailbox.bytes;
    return (Parcel){stage->base + whole.offset + done,
                    MIN(whole.bytes - done, stage->layout.mailbox.bytes)};
}

/* A part grows on its way out, and the whole sum comes back. So all get the same bits. */
static Parcel gradient_parcel(const Journey *journey, const Task *task, bool arriving) {
    Parcel part = gradient_part(journey, arriving ? task->to : task->station, task->item);
    if (arriving && task->kind == TASK_FORWARD)
        part.data = mailbox_of(journey, task, task->to);
    return part;
}

static bool add_part(const Journey *journey, const Task *task, Error *error) {
    if (task->kind != TASK_FORWARD || task->from == NO_STATION)
        return true;
    Device *device = stage_at(journey, task->station)->device;
    Parcel own = gradient_part(journey, task->station, task->item);
    int columns = BUFFER_ALIGN_BYTES / sizeof(float);
    BlendOp sum = {.dtype = DTYPE_F32,
                   .rows = (int)(own.bytes / BUFFER_ALIGN_BYTES),
                   .columns = columns,
                   .input = {mailbox_of(journey, task, task->station), true},
                   .output = {own.data, true},
                   .scale = 1,
                   .residual = own.data};
    return device->backend->train->blend(device, &sum, error);
}

bool journeys_sum(Workshop *shop, int worker, Error *error) {
    const TrainPlan *plan = shop->plan;
    for (int s = 0; s < plan->depth * plan->replica_count; s++) {
        const TrainLayout *layout = &shop->stages[s].layout;
        for (Block block = 0; plan->stages[s].worker == worker && block < BLOCKS; block++) {
            size_t part_bytes = layout->mailbox.bytes;
            size_t parts =
                size_round_up(layout->blocks[block][SLOT_GRADIENT].bytes, part_bytes) / part_bytes;
            Route route = {plan->replica_count, (int)parts, .returns = true};
            if (!travel(&(Journey){shop, worker, route, s % plan->depth, plan->depth, block,
                                   gradient_parcel, add_part},
                        error))
                return false;
        }
    }
    return true;
}

/* One layer of each stack, and the head, have all the shapes. */
static bool rehearse(const Visit *visit, Error *error) {
    const TrainStageMemory *stage = visit->stage;
    const Program *program = stage->trainee->program;
    LayerRange layers = stage->share->layers;
    bool ok = upload_message(visit, error);
    for (int layer = layers.first; ok && layer < layers.end; layer++)
        if (layer == layers.first || layer == program->description.encoder.layers ||
            layer == program->layer_count - 1)
            ok = train_stage_clear(stage, stage->layout.mailbox, error) &&
                 playback_forward(visit, layer, error) &&
                 train_stage_clear(stage, stage->layout.mailbox, error) &&
                 playback_backward(visit, layer, error);
    return ok;
}

bool journeys_rehearse(Workshop *shop, int index, Error *error) {
    const TrainStageMemory *stage = &shop->stages[index];
    int replica = index / shop->plan->depth;
    for (int item = 0; !stage->device->threads && item < shop->order.round.counts[replica];
         item++) {
        Visit visit = {stage, workshop_message(shop, replica, item), .purpose.trains = true};
        if (visit.batch->is_new_shape && !rehearse(&visit, error))
            return false;
    }
    return true;
}
