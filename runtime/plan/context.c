#include "runtime/plan/context.h"

#include "runtime/plan/cut.h"

/* Below this, a user would rather hear that the model does not fit. From here on, the context does
 * not change the size of a step, and so of a link. */
enum { LEAST_CHOSEN_POSITIONS = 1024 };

static bool is_chosen(const Context *context) {
    const Description *model = context->model;
    return !context->given && !model->encoder.layers &&
           model->max_positions > LEAST_CHOSEN_POSITIONS;
}

/* The next lower of 1,024, 1,536, 2,048, 3,072 and so on. */
static int shorter(int positions) {
    int power = LEAST_CHOSEN_POSITIONS;
    while (2 * power < positions)
        power *= 2;
    return power + power / 2 < positions ? power + power / 2 : power;
}

static bool is_as_good(const PlanInput *input, const Plan *plan, const Plan *shortest) {
    return input->objective == OBJECTIVE_THROUGHPUT
               ? plan->tokens_per_second * WORTHWHILE_SPEEDUP >= shortest->tokens_per_second
               : plan->latency_seconds <= shortest->latency_seconds * WORTHWHILE_SPEEDUP;
}

bool context_plan(const Context *context, const PlanInput *input, Plan *plan, Error *error) {
    if (!is_chosen(context))
        return plan_make(input, plan, error);
    context->model->positions = LEAST_CHOSEN_POSITIONS;
    if (!plan_make(input, plan, error))
        return false;
    for (int positions = context->model->max_positions; positions > LEAST_CHOSEN_POSITIONS;
         positions = shorter(positions)) {
        Plan longer = {0};
        context->model->positions = positions;
        bool fits = plan_make(input, &longer, error);
        if (fits && is_as_good(input, &longer, plan)) {
            plan_release(plan);
            *plan = longer;
            return true;
        }
        plan_release(&longer);
        if (!fits && error->status != STATUS_NO_FIT)
            return false;
    }
    context->model->positions = LEAST_CHOSEN_POSITIONS;
    return true;
}

bool context_revise(const Context *context, const PlanInput *input, Plan *plan, Error *error) {
    while (!plan_revise(input, plan, error)) {
        if (error->status != STATUS_NO_FIT || !is_chosen(context) ||
            context->model->positions == LEAST_CHOSEN_POSITIONS)
            return false;
        context->model->positions = shorter(context->model->positions);
    }
    return true;
}
