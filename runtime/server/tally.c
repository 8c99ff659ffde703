#include "runtime/server/tally.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

static const double bucket_seconds[] = {0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5,
                                        1,     2.5,   5,    10,    30,   60,  300};

enum { BUCKETS = sizeof bucket_seconds / sizeof *bucket_seconds, STATUSES = 600 };

typedef struct {
    uint64_t count, by_status[STATUSES], within[BUCKETS];
    double seconds;
} RouteTally;

struct Tally {
    pthread_mutex_t mutex;
    RouteTally routes[]; /* the last is for paths without a route */
};

Tally *tally_create(void) {
    Tally *tally = calloc(1, sizeof *tally + (route_count + 1) * sizeof *tally->routes);
    if (tally)
        pthread_mutex_init(&tally->mutex, NULL);
    return tally;
}

const char *tally_label(const Route *route) {
    return route ? route->path : "other";
}

void tally_add(Tally *tally, const Route *route, unsigned status, double seconds) {
    RouteTally *own = &tally->routes[route ? (size_t)(route - routes) : route_count];
    pthread_mutex_lock(&tally->mutex);
    own->count++;
    own->by_status[status]++;
    own->seconds += seconds;
    for (int b = 0; b < BUCKETS; b++)
        own->within[b] += seconds <= bucket_seconds[b];
    pthread_mutex_unlock(&tally->mutex);
}

void tally_write_heading(Buffer *out, const char *name, const char *type, const char *help) {
    buffer_print(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static const char *label_at(size_t index) {
    return tally_label(index < route_count ? &routes[index] : NULL);
}

static void write_statuses(const Tally *tally, Buffer *out) {
    const char *name = "layerspan_requests_total";
    tally_write_heading(out, name, "counter", "Requests by route and status.");
    uint64_t cancelled = 0;
    for (size_t r = 0; r <= route_count; r++) {
        cancelled += tally->routes[r].by_status[STATUS_PEER_LEFT];
        for (int status = 0; status < STATUSES; status++)
            if (tally->routes[r].by_status[status])
                buffer_print(out, "%s{route=\"%s\",status=\"%d\"} %" PRIu64 "\n", name, label_at(r),
                             status, tally->routes[r].by_status[status]);
    }
    name = "layerspan_cancelled_requests_total";
    tally_write_heading(out, name, "counter", "Requests whose work was dropped as the peer left.");
    buffer_print(out, "%s %" PRIu64 "\n", name, cancelled);
}

static void write_times(const Tally *tally, Buffer *out) {
    const char *name = "layerspan_request_duration_seconds";
    tally_write_heading(out, name, "histogram", "From the request line to the finished reply.");
    for (size_t r = 0; r <= route_count; r++) {
        const RouteTally *own = &tally->routes[r];
        if (!own->count)
            continue;
        for (int b = 0; b < BUCKETS; b++)
            buffer_print(out, "%s_bucket{route=\"%s\",le=\"%g\"} %" PRIu64 "\n", name, label_at(r),
                         bucket_seconds[b], own->within[b]);
        buffer_print(out, "%s_bucket{route=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", name, label_at(r),
                     own->count);
        buffer_print(out, "%s_sum{route=\"%s\"} %.6f\n", name, label_at(r), own->seconds);
        buffer_print(out, "%s_count{route=\"%s\"} %" PRIu64 "\n", name, label_at(r), own->count);
    }
}

void tally_write(Tally *tally, Buffer *out) {
    pthread_mutex_lock(&tally->mutex);
    write_statuses(tally, out);
    write_times(tally, out);
    pthread_mutex_unlock(&tally->mutex);
}
