/* What each place has to give, and what is needed outside the arenas. These read a plan whose
 * stages have their places and workers but not yet their layers. */
#pragma once

#include "runtime/plan/plan.h"

/* The part of a GPU's reserve that is taken only after start-up has measured free memory: library
 * code that loads on first use, and the graphs. */
#define LATE_RESERVE_BYTES ((size_t)256 << 20)

size_t budget_reserve_bytes(const Machine *machine, const Plan *plan, int place);
size_t budget_host_bytes(const PlanInput *input, const Plan *plan);

/* Needs the plan's host_bytes. */
size_t budget_capacity_bytes(const Machine *machine, const Plan *plan, int place);

Rates budget_rates(const Place *place, int threads);
