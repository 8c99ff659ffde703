/* A dynamic program over the set of hosts used so far, the last of them, and the layers covered. */
#include <assert.h>
#include <math.h>
#include <stdint.h>

#include "base/memory.h"
#include "partition/search.h"

typedef struct {
    double seconds;
    int16_t start; /* of the last host's layers */
    int8_t previous;
    bool reached;
} State;

typedef struct {
    const PartitionHost *hosts;
    const double *link_seconds;
    int host_count, layer_count;
    double limit_seconds; /* falls as complete orders are found */
    State *states;
} Search;

static State *row_of(const Search *search, unsigned used, int last) {
    return &search->states[((size_t)used * search->host_count + last) * (search->layer_count + 1)];
}

/* The best way to arrive at `next` with the layers before `start` covered. */
static State arrive(const Search *search, unsigned used, int next, int start) {
    State best = {.start = (int16_t)start, .previous = -1, .reached = !used && !start};
    for (unsigned rest = used; rest; rest &= rest - 1) {
        int last = __builtin_ctz(rest);
        const State *before = &row_of(search, used, last)[start];
        double link = search->link_seconds[last * search->host_count + next];
        double seconds = before->seconds > link ? before->seconds : link;
        if (before->reached && (!best.reached || seconds < best.seconds))
            best = (State){seconds, (int16_t)start, (int8_t)last, true};
    }
    return best;
}

static void append_host(const Search *search, unsigned used, int next) {
    const PartitionHost *host = &search->hosts[next];
    State *row = row_of(search, used | 1u << next, next);
    for (int start = 0; start < search->layer_count; start++) {
        State state = arrive(search, used, next, start);
        LayerCost run = {host->fixed_bytes, 0};
        for (int end = start + 1; state.reached && end <= search->layer_count; end++) {
            run.bytes += host->layers[end - 1].bytes;
            run.seconds += host->layers[end - 1].seconds;
            state.seconds = run.seconds > state.seconds ? run.seconds : state.seconds;
            if (run.bytes > host->capacity_bytes || state.seconds >= search->limit_seconds)
                break;
            if (!row[end].reached || state.seconds < row[end].seconds)
                row[end] = state;
        }
    }
}

static void trace_back(const Search *search, unsigned used, int last, PartitionOrder *order) {
    int end = search->layer_count;
    order->count = __builtin_popcount(used);
    order->seconds = row_of(search, used, last)[end].seconds;
    for (int position = order->count - 1; position >= 0; position--) {
        const State *state = &row_of(search, used, last)[end];
        order->hosts[position] = last;
        used &= ~(1u << last);
        last = (int)state->previous;
        end = state->start;
    }
}

bool partition_order_between(const PartitionHost *hosts, int host_count, int layer_count,
                             const double *link_seconds, int fewest_hosts, int most_hosts,
                             double limit_seconds, PartitionOrder *order, Error *error) {
    assert(host_count <= MAX_ORDERED_HOSTS && layer_count <= INT16_MAX);
    AUTO_FREE State *states =
        memory_alloc((size_t)host_count << host_count, (layer_count + 1) * sizeof(State), error);
    if (!states)
        return false;
    Search search = {hosts, link_seconds, host_count, layer_count, limit_seconds, states};
    *order = (PartitionOrder){.seconds = INFINITY};
    for (int size = 0; size < most_hosts; size++) {
        for (unsigned used = 0; used < 1u << host_count; used++) {
            for (int next = 0; __builtin_popcount(used) == size && next < host_count; next++) {
                if (used >> next & 1)
                    continue;
                append_host(&search, used, next);
                if (size + 1 >= fewest_hosts &&
                    row_of(&search, used | 1u << next, next)[layer_count].reached) {
                    trace_back(&search, used | 1u << next, next, order);
                    search.limit_seconds = order->seconds;
                }
            }
        }
    }
    return true;
}

bool partition_order(const PartitionHost *hosts, int host_count, int layer_count,
                     const double *link_seconds, int most_hosts, double limit_seconds,
                     PartitionOrder *order, Error *error) {
    return partition_order_between(hosts, host_count, layer_count, link_seconds, 1, most_hosts,
                                   limit_seconds, order, error);
}
