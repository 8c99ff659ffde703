/* Divides a site's devices into replicas. */
#pragma once

#include "runtime/plan/cut.h"

/* The groups that have been tried, each with its best replica. */
typedef struct {
    uint64_t places; /* as bits */
    Replica replica;
} Trial;

typedef struct {
    const Site *site;
    Trial *trials;
    size_t trial_count, trial_capacity;
    size_t chosen[MAX_STAGES]; /* trials; none if nothing fits */
    int chosen_count;
    double tokens_per_second;
} Grouping;

/* The site must outlive it. grouping_release is due even if this fails. */
bool grouping_search(const Site *site, Grouping *grouping, Error *error);
void grouping_release(Grouping *grouping);
