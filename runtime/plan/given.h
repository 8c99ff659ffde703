/* Placements that are written by hand or saved: each place names its layers. */
#pragma once

#include "runtime/plan/site.h"

bool given_has_layers(const Machine *machine);

/* Fills the plan's replicas. A replica ends with the stage that holds the head. */
bool given_make_replicas(const Site *site, Plan *plan, Error *error);
