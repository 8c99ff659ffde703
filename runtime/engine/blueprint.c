#include "runtime/engine/blueprint.h"

#include "base/json.h"
#include "base/memory.h"
#include "runtime/engine/likeness.h"
#include "runtime/plan/context.h"
#include "runtime/ranks/ranks.h"

bool blueprint_open(Blueprint *blueprint, const Options *options, const Reporter *reporter,
                    Error *error) {
    const char *model = options->texts[OPTION_MODEL];
    *blueprint = (Blueprint){0};
    if (!model)
        return error_set(error, STATUS_INVALID,
                         "name a model with -m, or in a config file with -c");
    AUTO_FREE char *path = NULL;
    blueprint->repository = repository_open(model, reporter, error);
    if (!blueprint->repository ||
        !repository_follow_adapter(blueprint->repository, reporter, error) ||
        !repository_find(blueprint->repository, "config.json", &path, error))
        return false;
    const Repository *base = repository_base(blueprint->repository);
    if (!path)
        return error_set(error, STATUS_INVALID, "%s has no config.json%s", repository_name(base),
                         repository_absence_note(base));
    json_auto_t *config = json_read_object(path, error);
    Description description;
    if (!config)
        return false;
    if (!description_read(config, &description, error))
        return error_wrap(error, "%s", path);
    blueprint->program = program_create(&description, error);
    return blueprint->program && ranks_order(DUTY_OPEN_MODEL, error) &&
           ranks_conclude(likeness_of_configs(config, error), error);
}

bool blueprint_open_weights(const Blueprint *blueprint, const Options *options,
                            Checkpoint **checkpoint, WeightSource **weights, Error *error) {
    if (!options_flag(options, OPTION_RANDOM_WEIGHTS) &&
        !(*checkpoint = checkpoint_open(blueprint->repository, error)))
        return false;
    *weights = weight_source_create(blueprint->program, *checkpoint, error);
    if (!*weights)
        return error_wrap(error, "%s", repository_name(blueprint->repository));
    return ranks_order(DUTY_OPEN_WEIGHTS, error) &&
           ranks_conclude(likeness_of_weights(blueprint->program, *weights, error), error);
}

void blueprint_close(Blueprint *blueprint) {
    plan_release(&blueprint->plan);
    machine_release(&blueprint->machine);
    program_destroy(blueprint->program);
    if (blueprint->repository)
        repository_close(blueprint->repository);
}

bool blueprint_read_generation(Blueprint *blueprint, Error *error) {
    AUTO_FREE char *path = NULL;
    if (!repository_find(blueprint->repository, "generation_config.json", &path, error) ||
        (!path && !repository_find(blueprint->repository, "config.json", &path, error)))
        return false;
    json_auto_t *config = json_read_object(path, error);
    return config && (generation_read(config, &blueprint->program->description,
                                      &blueprint->generation, error) ||
                      error_wrap(error, "%s", path));
}

PlanInput blueprint_input(const Blueprint *blueprint) {
    return (PlanInput){blueprint->program, &blueprint->generation, &blueprint->machine,
                       blueprint->stages, blueprint->objective};
}

static Context blueprint_context(Blueprint *blueprint) {
    return (Context){&blueprint->program->description, blueprint->context_given};
}

static bool measure_and_plan(Blueprint *blueprint, Error *error) {
    PlanInput input = blueprint_input(blueprint);
    Context context = blueprint_context(blueprint);
    return machine_measure(&blueprint->machine, false, error) &&
           context_plan(&context, &input, &blueprint->plan, error);
}

static bool take_context(Blueprint *blueprint, const Options *options, Error *error) {
    Description *model = &blueprint->program->description;
    blueprint->context_given = options->texts[OPTION_CONTEXT];
    model->positions = (int)options_number(options, OPTION_CONTEXT, model->positions);
    return model->positions <= model->max_positions ||
           error_set(error, STATUS_INVALID, "--context is %d, but the model has only %d positions",
                     model->positions, model->max_positions);
}

bool blueprint_plan(Blueprint *blueprint, const Options *options, bool may_assume, Error *error) {
    blueprint->stages = (int)options_number(options, OPTION_STAGES, 0);
    blueprint->objective = (Objective)options_number(options, OPTION_OBJECTIVE, 0);
    if (!take_context(blueprint, options, error) || !blueprint_read_generation(blueprint, error) ||
        !generation_apply_options(&blueprint->generation, options, error) ||
        !machine_discover(options, may_assume, &blueprint->machine, error))
        return false;
    if (measure_and_plan(blueprint, error))
        return true;
    /* Unless the user named the devices, the CPU takes what the GPUs cannot hold. */
    if (error->status == STATUS_NO_FIT && !options->texts[OPTION_DEVICES] &&
        machine_add_cpu(&blueprint->machine) && measure_and_plan(blueprint, error))
        return true;
    PlanInput input = blueprint_input(blueprint);
    if (error->status == STATUS_NO_FIT)
        plan_advise(&input, error);
    return false;
}

bool blueprint_revise(Blueprint *blueprint, Error *error) {
    PlanInput input = blueprint_input(blueprint);
    Context context = blueprint_context(blueprint);
    return machine_refresh(&blueprint->machine, error) &&
           context_revise(&context, &input, &blueprint->plan, error);
}
