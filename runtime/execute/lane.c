#include "runtime/execute/lane.h"

static Route route_of(const Program *program, const Plan *plan, Pass pass) {
    Route route = {0, 0};
    for (int s = plan->stage_count - 1, found = 0; s >= 0; s--) {
        if (!layers_take_part(program, plan->stages[s].layers, pass))
            continue;
        route.first = s;
        route.last = found++ ? route.last : s;
    }
    return route;
}

/* Memory pinned for one GPU serves every device. */
static Device *host_memory_owner(const Fabric *fabric) {
    for (int i = 0; i < fabric->device_count; i++)
        if (fabric->devices[i]->backend != &cpu_backend)
            return fabric->devices[i];
    return fabric->devices[0];
}

bool lane_open(Lane *lane, int index, const Program *program, const Plan *plan,
               const Fabric *fabric, Error *error) {
    const Limits *limits = &plan->limits;
    Device *owner = host_memory_owner(fabric);
    *lane = (Lane){.index = index, .owner = owner};
    for (Pass pass = 0; pass < PASS_COUNT; pass++) {
        lane->routes[pass] = route_of(program, plan, pass);
        Device *last = fabric->devices[plan->stages[lane->routes[pass].last].worker];
        lane->last_devices[pass] = last;
        lane->fences[pass] = last->backend->create_fence(last, error);
        if (!lane->fences[pass])
            return false;
    }
    const Backend *backend = owner->backend;
    lane->step = backend->alloc_host(owner, step_bytes(limits, limits->step_words), error);
    lane->input =
        backend->alloc_host(owner, layout_stream_bytes(program, limits->step_rows), error);
    lane->candidates =
        backend->alloc_host(owner, layout_candidate_bytes(limits, limits->head_rows), error);
    return lane->step && lane->input && lane->candidates;
}

void lane_close(Lane *lane) {
    void *buffers[] = {lane->step, lane->input, lane->candidates};
    for (int i = 0; i < 3; i++)
        if (buffers[i])
            lane->owner->backend->release_host(lane->owner, buffers[i]);
    for (Pass pass = 0; pass < PASS_COUNT; pass++)
        if (lane->fences[pass])
            lane->last_devices[pass]->backend->destroy_fence(lane->last_devices[pass],
                                                             lane->fences[pass]);
    *lane = (Lane){0};
}

static bool deliver(const Lane *lane, const Arena *arena, Error *error) {
    Device *device = arena->device;
    size_t bytes = layout_candidate_bytes(&arena->limits, lane->step->head_rows);
    const void *candidates = arena_region(arena, arena->layout.candidates);
    return (!bytes ||
            device->backend->download(device, lane->candidates, candidates, bytes, error)) &&
           device->backend->record_fence(device, lane->fences[lane->step->pass], error);
}

/* The stream is copied through a mailbox so that the next step can arrive, and the last one leave,
 * while this one computes, and so that one graph serves every lane. */
bool lane_visit(const Lane *lane, const Stage *stages, int stage, Fabric *fabric, Error *error) {
    Route route = lane->routes[lane->step->pass];
    if (stage < route.first || stage > route.last)
        return true;
    const Arena *arena = &stages[stage].arena;
    Device *device = arena->device;
    const Backend *backend = device->backend;
    size_t bytes = layout_stream_bytes(arena->program, lane->step->rows);
    void *stream = arena_region(arena, arena->layout.buffers[BUFFER_STREAM]);
    void *mailbox = arena_region(arena, layout_mailbox(&arena->layout, lane->index));

    bool arrived = stage == route.first
                       ? backend->upload(device, stream, lane->input, bytes, error)
                       : fabric_receive(fabric, stage - 1, lane->index, mailbox, bytes, error) &&
                             backend->copy(device, stream, mailbox, bytes, error);
    if (!arrived || !stage_run(&stages[stage], lane->step, error))
        return false;
    if (stage == route.last)
        return deliver(lane, arena, error);
    return backend->copy(device, mailbox, stream, bytes, error) &&
           fabric_send(fabric, stage, lane->index, mailbox, bytes, error);
}

bool lane_wait(const Lane *lane, int timeout_ms, bool *finished, Error *error) {
    Pass pass = lane->step->pass;
    Device *device = lane->last_devices[pass];
    return device->backend->wait_fence(device, lane->fences[pass], timeout_ms, finished, error);
}
