/* Cuts a chain of layers into pipeline stages. Pure: costs in, cuts out. */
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

typedef struct {
    size_t shortfall_bytes;    /* summed over the hosts; 0 if the layers fit */
    double bottleneck_seconds; /* the busiest host's time */
} PartitionScore;

/* Finds the cuts with the least shortfall and, among those, the least bottleneck; both are exact.
 * stage_ends[s] is one past the last layer of stage s. There must be a layer for every stage. */
bool partition_search(const PartitionHost *hosts, int host_count, int layer_count, int *stage_ends,
                      PartitionScore *score, Error *error);
