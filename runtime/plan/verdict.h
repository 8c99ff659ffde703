/* Says why a plan won: what came second, and why devices were left out. */
#pragma once

#include "runtime/plan/grouping.h"

/* The plan has the grouping's chosen replicas, and its predictions. */
void verdict_explain(const Grouping *grouping, Plan *plan);
