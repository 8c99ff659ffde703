/* Cuts layers into pipeline stages. Pure: costs in, cuts out. Every search here is exact. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef struct {
    size_t bytes;
    double seconds;
} LayerCost;

/* A device, or a capped share of one, that takes the next run of layers. */
typedef struct {
    size_t capacity_bytes;
    size_t fixed_bytes;      /* needed whatever its layers */
    int stages;              /* they share its memory and its time; each gets at least one layer */
    const LayerCost *layers; /* [layer_count] what each layer would cost here */
} PartitionHost;

typedef enum {
    PARTITION_BOTTLENECK, /* the busiest host's time, which sets the throughput */
    PARTITION_SUM,        /* all the hosts' time, which sets the latency */
} PartitionGoal;

typedef struct {
    size_t shortfall_bytes; /* summed over the hosts; 0 if the layers fit */
    double seconds;         /* by the goal */
} PartitionScore;

/* Cuts one chain over all the hosts in their order: the least shortfall and then the least time.
 * stage_ends[s] is one past the last layer of stage s. There must be a layer for every stage. */
bool partition_search(const PartitionHost *hosts, int host_count, int layer_count,
                      PartitionGoal goal, int *stage_ends, PartitionScore *score, Error *error);

enum { MAX_ORDERED_HOSTS = 10 };

typedef struct {
    int hosts[MAX_ORDERED_HOSTS];
    int count; /* 0 if no order fits under the limit */
    double seconds;
} PartitionOrder;

/* Chooses at most `most_hosts` of the hosts, and their order, for the least bottleneck of one chain
 * that fits; only one below `limit_seconds` counts. A link works beside its hosts, so it can be the
 * bottleneck itself; link_seconds is [from][to]. Among equals, fewer hosts win. Each is one stage.
 */
bool partition_order(const PartitionHost *hosts, int host_count, int layer_count,
                     const double *link_seconds, int most_hosts, double limit_seconds,
                     PartitionOrder *order, Error *error);

/* The same, among orders of at least `fewest_hosts`. */
bool partition_order_between(const PartitionHost *hosts, int host_count, int layer_count,
                             const double *link_seconds, int fewest_hosts, int most_hosts,
                             double limit_seconds, PartitionOrder *order, Error *error);

/* Cuts two chains, layers 0..border and border..layer_count, separately over the hosts in their
 * order, for the least sum of their two bottlenecks. Each host is one stage and may get nothing.
 * ends[h] are the ends of its two runs. *seconds is INFINITY if nothing below `limit_seconds` fits.
 */
bool partition_split(const PartitionHost *hosts, int host_count, int border, int layer_count,
                     double limit_seconds, int (*ends)[2], double *seconds, Error *error);
