#include "runtime/execute/timeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/plan/cluster.h"

enum { SYNC_TRIES = 16, SYNC_TIMEOUT_MS = 1000 };
enum { TRACKS_PER_REPLICA = 1000 };
_Static_assert(1 + MAX_STAGES + MAX_LINKS < TRACKS_PER_REPLICA, "tracks have numbers of their own");

/* A device's latest fence that has been read, and when that was on the host's clock. CUDA gives
 * intervals as floats, so each is measured from the fence before, not from the start. */
typedef struct {
    Fence *fence;
    int64_t host_ns;
} Anchor;

struct Timeline {
    Trace *trace; /* may be NULL */
    int process;
    const Program *program;
    const Replica *replica;
    const Fabric *fabric;
    uint64_t steps;
    int64_t clock_offset_ns;
    atomic_int_fast64_t busy_ns[MAX_STAGES];
    Anchor anchors[MAX_STAGES];                           /* by worker */
    Fence *marks[MAX_STAGES + 1][MAX_STAGES][MARK_COUNT]; /* by lane and stage */
};

static const char *const pass_names[PASS_COUNT] = {
    [PASS_ENCODE] = "encode", [PASS_CROSS] = "cross", [PASS_DECODE] = "decode"};

static Device *device_of(const Timeline *timeline, int stage) {
    return timeline->fabric->devices[timeline->replica->stages[stage].worker];
}

/* The host's is 0. Perfetto takes a thread's number to be unique among all processes. */
static Track track_at(const Timeline *timeline, int index) {
    return (Track){timeline->process, timeline->process * TRACKS_PER_REPLICA + index};
}

static Track stage_track(const Timeline *timeline, int stage) {
    return track_at(timeline, 1 + stage);
}

static Track hop_track(const Timeline *timeline, const Hop *hop) {
    return track_at(timeline, 1 + MAX_STAGES + (int)(hop - timeline->fabric->hops));
}

static void name_tracks(const Timeline *timeline, const Machine *machine) {
    const Fabric *fabric = timeline->fabric;
    char name[96];
    bool simulated = false;
    trace_name_track(timeline->trace, track_at(timeline, 0), "host");
    for (int s = 0; s < timeline->replica->stage_count; s++) {
        const Place *place = &machine->places[timeline->replica->stages[s].place];
        simulated |= place->gpu.simulated;
        snprintf(name, sizeof name, "stage %d: %s%s", s, place->name,
                 place->gpu.simulated ? " (simulated)" : "");
        trace_name_track(timeline->trace, stage_track(timeline, s), name);
    }
    for (const Hop *hop = fabric->hops; hop < fabric->hops + fabric->hop_count; hop++) {
        snprintf(name, sizeof name, "link %d -> %d: %s", hop->stages.from, hop->stages.to,
                 fabric_transport_names[hop->transport]);
        trace_name_track(timeline->trace, hop_track(timeline, hop), name);
    }
    snprintf(name, sizeof name, "replica %d%s", timeline->process - 1,
             simulated ? " (simulated GPUs: not real timings)" : "");
    trace_name_process(timeline->trace, timeline->process, name);
}

static void destroy_fence(Device *device, Fence *fence) {
    if (fence)
        device->backend->destroy_fence(device, fence);
}

/* An idle device reaches a fence between two readings of the host's clock. The closest wins. */
static bool set_anchor(Anchor *anchor, Device *device, Error *error) {
    const Backend *backend = device->backend;
    int64_t best_ns = INT64_MAX;
    bool ok = true;
    for (int i = 0; ok && i < SYNC_TRIES; i++) {
        bool reached = false;
        Fence *fence = backend->create_timed_fence(device, error);
        int64_t before_ns = clock_ns();
        ok = fence && backend->record_fence(device, fence, error) &&
             backend->wait_fence(device, fence, SYNC_TIMEOUT_MS, &reached, error);
        int64_t width_ns = clock_ns() - before_ns;
        if (reached && width_ns < best_ns) {
            Fence *beaten = anchor->fence;
            *anchor = (Anchor){fence, before_ns + width_ns / 2};
            best_ns = width_ns;
            fence = beaten;
        }
        destroy_fence(device, fence);
    }
    return ok && (anchor->fence || error_set(error, STATUS_FAILED, "cannot read the clock of %s:%d",
                                             backend->name, device->index));
}

static bool create_fences(Timeline *timeline, Error *error) {
    const Replica *replica = timeline->replica;
    for (int lane = 0; lane < replica->limits.lanes; lane++)
        for (int s = 0; s < replica->stage_count; s++)
            for (Mark mark = 0; device_of(timeline, s) && mark < MARK_COUNT; mark++) {
                Device *device = device_of(timeline, s);
                timeline->marks[lane][s][mark] = device->backend->create_timed_fence(device, error);
                if (!timeline->marks[lane][s][mark])
                    return false;
            }
    for (int w = 0; w < replica->worker_count; w++)
        if (timeline->fabric->devices[w] &&
            !set_anchor(&timeline->anchors[w], timeline->fabric->devices[w], error))
            return false;
    return true;
}

Timeline *timeline_create(Trace *trace, int number, const Program *program, const Machine *machine,
                          const Replica *replica, const Fabric *fabric, Error *error) {
    Timeline *timeline = memory_alloc(1, sizeof *timeline, error);
    if (!timeline)
        return NULL;
    timeline->trace = trace;
    timeline->process = number + 1;
    timeline->program = program;
    timeline->replica = replica;
    timeline->fabric = fabric;
    timeline->clock_offset_ns = machine->cluster ? machine->cluster->distances.clock_offset_ns : 0;
    if (trace)
        name_tracks(timeline, machine);
    if (create_fences(timeline, error))
        return timeline;
    timeline_destroy(timeline);
    return NULL;
}

void timeline_destroy(Timeline *timeline) {
    if (!timeline)
        return;
    const Replica *replica = timeline->replica;
    for (int lane = 0; lane < replica->limits.lanes; lane++)
        for (int s = 0; s < replica->stage_count; s++)
            for (Mark mark = 0; mark < MARK_COUNT; mark++)
                destroy_fence(device_of(timeline, s), timeline->marks[lane][s][mark]);
    for (int w = 0; w < replica->worker_count; w++)
        destroy_fence(timeline->fabric->devices[w], timeline->anchors[w].fence);
    free(timeline);
}

double timeline_busy_seconds(const Timeline *timeline, int stage) {
    return timeline ? (double)timeline->busy_ns[stage] * 1e-9 : 0;
}

bool timeline_mark(Timeline *timeline, int lane, int stage, Mark mark, Error *error) {
    if (!timeline)
        return true;
    Device *device = device_of(timeline, stage);
    return device->backend->record_fence(device, timeline->marks[lane][stage][mark], error);
}

/* Each fence that is read becomes the anchor, and the lane gets the old one to record next. */
static bool read_marks(Timeline *timeline, int lane, int stage, int64_t at_ns[static MARK_COUNT],
                       Error *error) {
    Device *device = device_of(timeline, stage);
    Anchor *anchor = &timeline->anchors[timeline->replica->stages[stage].worker];
    for (Mark mark = 0; mark < MARK_COUNT; mark++) {
        Fence *fence = timeline->marks[lane][stage][mark];
        double seconds;
        if (!device->backend->time_fences(device, anchor->fence, fence, &seconds, error))
            return false;
        timeline->marks[lane][stage][mark] = anchor->fence;
        *anchor = (Anchor){fence, anchor->host_ns + llround(seconds * 1e9)};
        at_ns[mark] = anchor->host_ns + timeline->clock_offset_ns;
    }
    return true;
}

bool timeline_read_step(Timeline *timeline, int lane, const Step *step, Moments *moments,
                        Error *error) {
    for (int s = 0; timeline && s < timeline->replica->stage_count; s++)
        if (device_of(timeline, s) &&
            layers_take_part(timeline->program, timeline->replica->stages[s].layers, step->pass) &&
            !read_marks(timeline, lane, s, moments->at_ns[s], error))
            return false;
    return true;
}

void timeline_write_step(Timeline *timeline, int lane, const Step *step, const Moments *moments) {
    if (!timeline || ranks_own() != LEADER)
        return;
    const Program *program = timeline->program;
    const char *name = pass_names[step->pass];
    char computed[96], moved[160];
    snprintf(computed, sizeof computed, "\"step\":%" PRIu64 ",\"lane\":%d,\"rows\":%d",
             timeline->steps++, lane, step->rows);
    snprintf(moved, sizeof moved, "%s,\"bytes\":%zu", computed,
             layout_stream_bytes(program, step->rows));
    int64_t left_ns = 0;
    for (int from = NO_STAGE, to;
         (to = replica_stage_after(program, timeline->replica, step->pass, from)) != NO_STAGE;
         from = to) {
        const int64_t *at_ns = moments->at_ns[to];
        timeline->busy_ns[to] += at_ns[MARK_COMPUTED] - at_ns[MARK_ARRIVED];
        if (!timeline->trace)
            continue;
        /* While the receiver is busy, a transfer holds nothing up. Two clocks may disagree. */
        int64_t awaited_ns = MIN(MAX(left_ns, at_ns[MARK_FREE]), at_ns[MARK_ARRIVED]);
        if (from != NO_STAGE)
            trace_slice(timeline->trace,
                        hop_track(timeline, fabric_hop(timeline->fabric, (PlanLink){from, to})),
                        name, awaited_ns, at_ns[MARK_ARRIVED], moved);
        left_ns = at_ns[MARK_COMPUTED];
        trace_slice(timeline->trace, stage_track(timeline, to), name, at_ns[MARK_ARRIVED], left_ns,
                    computed);
    }
}

void timeline_write_turn(Timeline *timeline, const char *name, int64_t start_ns) {
    if (timeline && timeline->trace)
        trace_slice(timeline->trace, track_at(timeline, 0), name, start_ns, clock_ns(), "");
}
