/* Placements that are written by hand or saved: each place names its layers. */
#pragma once

#include "runtime/plan/site.h"

bool given_has_layers(const Machine *machine);

/* Of --stages. */
bool given_check_stages(int stages, const Program *program, Error *error);

/* Fills the plan's replicas. A replica ends once all the layers have a stage. */
bool given_make_replicas(const Site *site, Plan *plan, Error *error);
