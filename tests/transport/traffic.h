/* Drives a transport as a pipeline would: a thread for each device, and one that only waits. */
#pragma once

#include "runtime/transport/transport.h"

enum { TRAFFIC_LANES = 4, TRAFFIC_MOST_LINKS = 4, TRAFFIC_MAX_BYTES = 96 * 1024 };

/* Messages are uploaded at the start of the first link, copied from each link's end to the next
 * one's start, and compared after the last. */
typedef struct {
    const Link *links; /* a device of another process is NULL */
    int link_count;
    int rounds;      /* messages on each lane */
    int abort_after; /* this many have arrived; 0 for never */
    uint64_t seed;   /* of sizes and contents */
} TrafficPlan;

typedef struct Traffic Traffic;

/* Takes the buffers. The plan must outlive the result. */
Traffic *traffic_create(const TrafficPlan *plan, Error *error);
void traffic_destroy(Traffic *traffic);

/* Runs once. False with the first failure of any thread. */
bool traffic_run(Traffic *traffic, Transport *transport, Error *error);
