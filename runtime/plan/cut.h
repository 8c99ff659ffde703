/* The best replica on a group of places: their order, each one's layers, and the batch size. */
#pragma once

#include "runtime/plan/site.h"

/* More devices or memory are taken only for at least this gain. */
#define WORTHWHILE_SPEEDUP 1.02

typedef struct {
    int places[MAX_STAGES];
    int count;
} Group;

/* If nothing fits, the replica is the closest to fitting. With a set number of stages the group has
 * at most that many places and all are used; otherwise some may be left out. */
bool cut_best_replica(const Site *site, const Group *group, Replica *replica, Error *error);

/* The same for a replica whose stages have their layers already. */
bool cut_best_batch(const Site *site, Replica *replica, Error *error);
