#include "tests/transport/traffic.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

enum { PATIENCE_MS = 60000, CHECK_EVERY_MS = 5 };

/* Each buffer has TRAFFIC_MAX_BYTES for every lane. */
struct Traffic {
    Transport *transport;
    const TrafficPlan *plan;
    Device *first, *last;
    uint8_t *sent, *received; /* on the host */
    uint8_t *starts[TRAFFIC_MOST_LINKS], *ends[TRAFFIC_MOST_LINKS];
    Fence *fences[TRAFFIC_LANES];
    atomic_int queued, compared; /* messages, which are numbered round by round */
    atomic_bool failed;
    Error failure;
};

typedef struct {
    Traffic *traffic;
    Device *device;
    pthread_t thread;
} Worker;

static void fail(Traffic *traffic, const Error *error) {
    if (!atomic_exchange(&traffic->failed, true))
        traffic->failure = *error;
    traffic->transport->kind->abort(traffic->transport);
}

static bool await_count(Traffic *traffic, atomic_int *count, int least, Error *error) {
    while (atomic_load(count) < least) {
        if (atomic_load(&traffic->failed))
            return error_set(error, STATUS_FAILED, "another thread failed");
        usleep(50);
    }
    return true;
}

static size_t message_bytes(const Traffic *traffic, int message) {
    uint64_t bits = random_bits(traffic->plan->seed, message);
    return message % 5 == 0 ? TRAFFIC_MAX_BYTES : 1 + bits % (message % 2 ? 64 : TRAFFIC_MAX_BYTES);
}

static uint8_t message_byte(const Traffic *traffic, int message, size_t index) {
    return (uint8_t)random_bits(traffic->plan->seed + message, index);
}

static uint8_t *lane_of(uint8_t *buffer, int lane) {
    return buffer + (size_t)lane * TRAFFIC_MAX_BYTES;
}

/* The work that fills the buffer is only queued, so the transport must wait for it. */
static bool send_hop(Traffic *traffic, const Transfer *hop, int message, Error *error) {
    Device *device = traffic->plan->links[hop->link].from;
    uint8_t *start = lane_of(traffic->starts[hop->link], hop->lane);
    bool filled;
    if (hop->link == 0) {
        uint8_t *host = lane_of(traffic->sent, hop->lane);
        for (size_t i = 0; i < hop->bytes; i++)
            host[i] = message_byte(traffic, message, i);
        filled = device->backend->upload(device, start, host, hop->bytes, error);
    } else {
        const uint8_t *end = lane_of(traffic->ends[hop->link - 1], hop->lane);
        filled = device->backend->copy(device, start, end, hop->bytes, error);
    }
    return filled && traffic->transport->kind->send(traffic->transport, hop, start, error);
}

static bool receive_hop(Traffic *traffic, const Transfer *hop, Error *error) {
    uint8_t *end = lane_of(traffic->ends[hop->link], hop->lane);
    if (!traffic->transport->kind->receive(traffic->transport, hop, end, error))
        return false;
    if (hop->link + 1 < traffic->plan->link_count)
        return true;
    Device *last = traffic->plan->links[hop->link].to;
    if (!last->backend->download(last, lane_of(traffic->received, hop->lane), end, hop->bytes,
                                 error) ||
        !last->backend->record_fence(last, traffic->fences[hop->lane], error))
        return false;
    atomic_fetch_add(&traffic->queued, 1);
    return true;
}

/* In even rounds all lanes cross a link together; in odd ones each goes the whole way in turn. */
static bool run_round(const Worker *worker, int round, Error *error) {
    Traffic *traffic = worker->traffic;
    int links = traffic->plan->link_count;
    for (int turn = 0; turn < links * TRAFFIC_LANES; turn++) {
        Transfer hop = {.link = round % 2 ? turn % links : turn / TRAFFIC_LANES,
                        .lane = round % 2 ? turn / links : turn % TRAFFIC_LANES};
        int message = round * TRAFFIC_LANES + hop.lane;
        hop.bytes = message_bytes(traffic, message);
        Link link = traffic->plan->links[hop.link];
        if ((traffic->last &&
             !await_count(traffic, &traffic->compared, message - TRAFFIC_LANES + 1, error)) ||
            (link.from == worker->device && !send_hop(traffic, &hop, message, error)) ||
            (link.to == worker->device && !receive_hop(traffic, &hop, error)))
            return false;
    }
    return true;
}

static void *work(void *argument) {
    const Worker *worker = argument;
    Error error;
    bool ok = true;
    for (int round = 0; ok && round < worker->traffic->plan->rounds; round++)
        ok = run_round(worker, round, &error);
    if (!ok)
        fail(worker->traffic, &error);
    return NULL;
}

static bool await_fence(Traffic *traffic, Fence *fence, Error *error) {
    Device *last = traffic->last;
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += CHECK_EVERY_MS) {
        bool reached = false;
        if (!last->backend->wait_fence(last, fence, CHECK_EVERY_MS, &reached, error) ||
            !last->backend->check(last, error) ||
            !traffic->transport->kind->check(traffic->transport, error))
            return false;
        if (reached)
            return true;
    }
    return error_set(error, STATUS_FAILED, "a message never arrived");
}

static bool compare(Traffic *traffic, int message, Error *error) {
    int lane = message % TRAFFIC_LANES;
    if (!await_count(traffic, &traffic->queued, message + 1, error) ||
        !await_fence(traffic, traffic->fences[lane], error))
        return false;
    size_t bytes = message_bytes(traffic, message);
    for (size_t i = 0; i < bytes; i++)
        if (lane_of(traffic->received, lane)[i] != message_byte(traffic, message, i))
            return error_set(error, STATUS_FAILED, "message %d differs at byte %zu", message, i);
    atomic_fetch_add(&traffic->compared, 1);
    if (message + 1 == traffic->plan->abort_after)
        traffic->transport->kind->abort(traffic->transport);
    return true;
}

static int list_workers(Traffic *traffic, Worker *workers) {
    int count = 0;
    for (int end = 0; end < 2 * traffic->plan->link_count; end++) {
        Link link = traffic->plan->links[end / 2];
        Device *device = end % 2 ? link.to : link.from;
        bool known = !device;
        for (int i = 0; i < count; i++)
            known |= workers[i].device == device;
        if (!known)
            workers[count++] = (Worker){traffic, device};
    }
    return count;
}

static void run_threads(Traffic *traffic) {
    Worker workers[2 * TRAFFIC_MOST_LINKS];
    int count = list_workers(traffic, workers), started = 0;
    while (started < count &&
           pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
        started++;
    Error error;
    bool ok = started == count || error_set(&error, STATUS_FAILED, "cannot start a thread");
    for (int i = 0; ok && traffic->last && i < traffic->plan->rounds * TRAFFIC_LANES; i++)
        ok = compare(traffic, i, &error);
    if (!ok)
        fail(traffic, &error);
    for (int i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < count; i++)
        if (!workers[i].device->backend->finish(workers[i].device, &error))
            fail(traffic, &error);
}

static const size_t BUFFER_BYTES = (size_t)TRAFFIC_LANES * TRAFFIC_MAX_BYTES;

static bool allocate(Traffic *traffic, Error *error) {
    Device *first = traffic->first, *last = traffic->last;
    bool ok = true;
    if (first)
        ok &= (traffic->sent = first->backend->alloc_host(first, BUFFER_BYTES, error)) != NULL;
    if (last)
        ok &= (traffic->received = last->backend->alloc_host(last, BUFFER_BYTES, error)) != NULL;
    for (int lane = 0; last && lane < TRAFFIC_LANES; lane++)
        ok &= (traffic->fences[lane] = last->backend->create_fence(last, error)) != NULL;
    for (int i = 0; i < traffic->plan->link_count; i++) {
        Device *from = traffic->plan->links[i].from, *to = traffic->plan->links[i].to;
        if (from)
            ok &= (traffic->starts[i] = from->backend->alloc(from, BUFFER_BYTES, error)) != NULL;
        if (to)
            ok &= (traffic->ends[i] = to->backend->alloc(to, BUFFER_BYTES, error)) != NULL;
    }
    return ok;
}

void traffic_destroy(Traffic *traffic) {
    if (traffic->sent)
        traffic->first->backend->release_host(traffic->first, traffic->sent);
    if (traffic->received)
        traffic->last->backend->release_host(traffic->last, traffic->received);
    for (int lane = 0; lane < TRAFFIC_LANES; lane++)
        if (traffic->fences[lane])
            traffic->last->backend->destroy_fence(traffic->last, traffic->fences[lane]);
    for (int i = 0; i < traffic->plan->link_count; i++) {
        Link link = traffic->plan->links[i];
        if (traffic->starts[i])
            link.from->backend->release(link.from, traffic->starts[i], BUFFER_BYTES);
        if (traffic->ends[i])
            link.to->backend->release(link.to, traffic->ends[i], BUFFER_BYTES);
    }
    free(traffic);
}

Traffic *traffic_create(const TrafficPlan *plan, Error *error) {
    Traffic *traffic = memory_alloc(1, sizeof *traffic, error);
    if (!traffic)
        return NULL;
    traffic->plan = plan;
    traffic->first = plan->links[0].from;
    traffic->last = plan->links[plan->link_count - 1].to;
    if (allocate(traffic, error))
        return traffic;
    traffic_destroy(traffic);
    return NULL;
}

bool traffic_run(Traffic *traffic, Transport *transport, Error *error) {
    traffic->transport = transport;
    run_threads(traffic);
    *error = traffic->failure;
    return !traffic->failed;
}
