/* Cuts a cost table over devices, for one size of batch. */
#pragma once

#include <stdint.h>

#include "partition/search.h"
#include "runtime/config/cost_table.h"
#include "runtime/config/options.h"

typedef struct {
    size_t capacity_bytes, reserve_bytes;
    double speed; /* a layer takes its time over this */
} TableDevice;

typedef struct {
    int devices[MAX_STAGES]; /* by stage */
    int ends[MAX_STAGES];    /* one past each stage's last layer */
    int count;               /* 0 if nothing fits */
    double bottleneck;       /* the busiest device's time */
} TableCut;

typedef struct {
    const CostTable *table;
    const TableDevice *devices;
    int device_count;
    int stages;       /* at most one for each device and layer; 0 for any number */
    LayerCost *costs; /* room for [device][layer] */
    Error *error;
} TableSearch;

/* Else there are too many devices and layers, and the first devices are taken as they are given. */
bool table_search_tries_orders(const TableSearch *search);

/* Any cut that holds the batch. */
bool table_search_any(const TableSearch *search, int64_t batch, TableCut *cut);

/* The one with the least bottleneck. Among equals: fewer devices, then the given order. */
bool table_search_fastest(const TableSearch *search, int64_t batch, TableCut *cut);

/* For a batch that nothing holds: a cut that comes close, and what it lacks. */
bool table_search_closest(const TableSearch *search, int64_t batch, TableCut *cut,
                          size_t *shortfall_bytes);
