/* Chooses the context of a model whose own is long. The cache must hold one sequence of that
 * length, so it is the longest that fits without slowing the plan. */
#pragma once

#include "runtime/plan/plan.h"

/* Where a PlanInput's context is kept. */
typedef struct {
    Description *model;
    bool given; /* by the user, so it stays */
} Context;

/* As plan_make and plan_revise. */
bool context_plan(const Context *context, const PlanInput *input, Plan *plan, Error *error);
bool context_revise(const Context *context, const PlanInput *input, Plan *plan, Error *error);
