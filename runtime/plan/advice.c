/* When nothing fits: the smallest changes that do. */
#include "base/memory.h"
#include "runtime/plan/offers.h"
#include "runtime/plan/plan.h"

enum { SHORTEST_USEFUL_OUTPUT = 16, SHORTEST_USEFUL_CONTEXT = 1024 };

typedef struct {
    const PlanInput *original;
    Machine machine;
    Generation generation;
    int positions;
    int stages;
    Offers offers;
} Adviser;

/* Undoes the last change. */
static void reset(Adviser *adviser) {
    adviser->machine = *adviser->original->machine;
    adviser->generation = *adviser->original->generation;
    adviser->positions = adviser->original->program->description.positions;
    adviser->stages = adviser->original->stages;
}

static bool fits(const Adviser *adviser) {
    Program program = *adviser->original->program;
    program.description.positions = adviser->positions;
    PlanInput input = {&program, &adviser->generation, &adviser->machine, adviser->stages,
                       adviser->original->objective};
    Plan plan = {0};
    Error ignored;
    bool made = plan_make(&input, &plan, &ignored);
    plan_release(&plan);
    return made;
}

/* The largest value of the setting from `least` to below its present one that fits, or 0. */
static int largest_fitting(Adviser *adviser, int *setting, int least, int present) {
    int fitting = least - 1;
    for (int too_large = present; too_large - fitting > 1;) {
        *setting = fitting < least ? least : (fitting + too_large) / 2;
        *(fits(adviser) ? &fitting : &too_large) = *setting;
    }
    return fitting < least ? 0 : fitting;
}

static void try_settings(Adviser *adviser) {
    Generation *generation = &adviser->generation;
    reset(adviser);
    int context =
        largest_fitting(adviser, &adviser->positions, SHORTEST_USEFUL_CONTEXT, adviser->positions);
    if (context)
        offers_add(&adviser->offers, "--context %d", context);
    reset(adviser);
    int tokens = largest_fitting(
        adviser, &generation->max_new_tokens, SHORTEST_USEFUL_OUTPUT,
        generation_max_length(generation, &adviser->original->program->description, 1) - 1);
    if (tokens)
        offers_add(&adviser->offers, "--max-new-tokens %d", tokens);
    reset(adviser);
    int beams = largest_fitting(adviser, &generation->beams, 1, generation->beams);
    if (beams)
        offers_add(&adviser->offers, "--beams %d", beams);
}

static bool fits_in_dtype(Adviser *adviser, Dtype dtype) {
    reset(adviser);
    return machine_narrow(&adviser->machine, dtype) && fits(adviser);
}

/* Only the most precise that fits is offered. */
static void try_narrower_dtypes(Adviser *adviser) {
    Dtype half = machine_half_dtype(adviser->original->machine);
    if (fits_in_dtype(adviser, half))
        offers_add(&adviser->offers, "--dtype %s", dtype_name(half));
    else if (fits_in_dtype(adviser, DTYPE_INT8))
        offers_add(&adviser->offers, "--dtype int8");
}

static void try_freedom(Adviser *adviser) {
    reset(adviser);
    adviser->stages = 0;
    if (adviser->original->stages && fits(adviser))
        offers_add(&adviser->offers, "no --stages");
    reset(adviser);
    if (machine_lift_caps(&adviser->machine) && fits(adviser))
        offers_add(&adviser->offers, "no memory caps");
}

static bool fits_with_added(void *context, int added) {
    Adviser *adviser = context;
    adviser->stages = adviser->original->stages ? adviser->original->stages + added : 0;
    return fits(adviser);
}

void plan_advise(const PlanInput *input, Error *error) {
    Error ignored;
    AUTO_FREE Adviser *adviser = memory_alloc(1, sizeof *adviser, &ignored);
    if (!adviser)
        return;
    adviser->original = input;
    adviser->offers.refusal = error;
    try_narrower_dtypes(adviser);
    try_settings(adviser);
    try_freedom(adviser);
    reset(adviser);
    offers_try_devices(&adviser->offers, &adviser->machine, input->stages, fits_with_added,
                       adviser);
}
