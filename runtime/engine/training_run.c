/* A run's start-up, with the cheap checks first: nothing is downloaded for one that cannot work. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/c_locale.h"
#include "base/memory.h"
#include "runtime/engine/boundary.h"
#include "runtime/engine/train_blueprint.h"
#include "runtime/engine/training.h"
#include "runtime/report/facts.h"
#include "runtime/report/page.h"
#include "runtime/train/footing.h"
#include "runtime/train/loop.h"

typedef struct {
    Training *training;
    TrainLoad load;
    Trainee *trainee;
    TrainPlanInput plan_input;
    TrainPlan plan;
    Checkpoint *checkpoint;
    WeightSource *weights;
    Trainer *trainer;
    LoopInput loop;
    RunState state;
} Run;

static bool take_data(Run *run, Error *error) {
    Training *training = run->training;
    const Dataset *data = &training->data[LAYERSPAN_DATA_TRAINING];
    const Dataset *validation = &training->data[LAYERSPAN_DATA_VALIDATION];
    const Chat *chat = &training->codec.chat;
    if (!training_finish_data(training, error))
        return false;
    run->load = dataset_load(data, validation, training->recipe.batch_examples);
    run->loop = (LoopInput){
        .identity = {&training->recipe, recipe_course(&training->recipe, data->count), data->count,
                     dataset_digest(data), chat->date ? chat->own_text : NULL},
        .routine = routine_read(training->options),
        .training = data,
        .validation = validation,
        .reporter = &training->reporter,
    };
    return !training->saved ||
           run_state_read(saved_checkpoint_state(training->saved), &run->loop.identity, &run->state,
                          error) ||
           error_wrap(error, "cannot resume from the checkpoint in %s",
                      run_folder_path(training->folder));
}

static bool plan(Run *run, Error *error) {
    Training *training = run->training;
    Blueprint *blueprint = &training->blueprint;
    Description model = blueprint->program->description;
    model.positions = MAX(run->load.longest[SIDE_SOURCE], run->load.longest[SIDE_TARGET]);
    trainee_destroy(run->trainee);
    machine_release(&blueprint->machine);
    blueprint->machine = (Machine){0};
    run->trainee = trainee_create(&model, &training->recipe.method, error);
    return run->trainee &&
           blueprint_plan_training(blueprint, run->trainee, &run->load, training->options, false,
                                   &run->plan_input, &run->plan, error);
}

static bool open_weights(Run *run, Error *error) {
    Training *training = run->training;
    const Blueprint *blueprint = &training->blueprint;
    Ties *ties = &training->recipe.method.ties, stated = *ties;
    WeightSource *weights = NULL;
    bool found =
        blueprint_open_weights(blueprint, training->options, &run->checkpoint, &weights, error) &&
        (!run->checkpoint || trainer_find_ties(blueprint->program, weights, ties, error) ||
         error_wrap(error, "%s", repository_name(blueprint->repository)));
    weight_source_destroy(weights);
    if (!found)
        return false;
    if ((ties->stacks != stated.stacks || ties->head != stated.head) && !plan(run, error))
        return false;
    run->weights = weight_source_create(run->trainee->program, run->checkpoint, error);
    return run->weights;
}

static bool check_saving(Run *run, Error *error) {
    const Training *training = run->training;
    run->loop.saving =
        (Saving){training->folder, training->blueprint.repository, run->trainee, run->weights};
    Saving *saving = &run->loop.saving;
    return !training->folder ||
           (saving_check(saving, loop_checkpoints(&run->loop, run->plan.step_seconds), error) &&
            (saving->footing = footing_describe(saving, error)));
}

static void describe(const Run *run) {
    USE_C_LOCALE;
    const Training *training = run->training;
    const RunIdentity *identity = &run->loop.identity;
    const TrainPlan *plan = &run->plan;
    const Machine *machine = &training->blueprint.machine;
    int64_t steps = identity->course.steps;
    training_note(training,
                  "training %s, %.4g million values, on %zu example%s: %" PRId64
                  " step%s of %d, at a learning rate of %g",
                  training->recipe.method.adapter_rank ? "adapters" : "all weights",
                  (double)trainee_trained_values(run->trainee) * 1e-6, identity->examples,
                  plural((long long)identity->examples), steps, plural(steps),
                  run->load.batch_examples, training->recipe.learning_rate);
    training_note(training, "plan: %s", facts_training(&run->plan_input, plan).text);
    for (int i = 0; i < plan->replica_count * plan->depth; i++) {
        const TrainStage *stage = &plan->stages[i];
        const Place *place = &machine->places[stage->place];
        training_note(training, "replica %d, stage %d: %s in %s, %s", i / plan->depth,
                      i % plan->depth, place->name, dtype_name(place->dtype),
                      size_text(stage->layout.total_bytes + stage->reserve_bytes).text);
    }
    if (training->saved)
        training_note(training, "resuming after step %" PRId64, run->state.step);
}

static bool load(Run *run, Error *error) {
    Training *training = run->training;
    const Reporter *reporter = &training->reporter;
    run->trainer =
        trainer_create(run->trainee, &training->blueprint.machine, &run->plan, reporter, error);
    if (!run->trainer || !train_plan_revise(&run->plan_input, &run->plan, error))
        return false;
    describe(run);
    run->loop.saving.trainer = run->trainer;
    run->loop.sampler =
        (Sampler){run->trainer, training->codec.tokenizer, &training->blueprint.generation,
                  run->load.longest[SIDE_TARGET], reporter};
    return trainer_load(run->trainer, &run->plan, run->weights, training->recipe.seed, reporter,
                        error) &&
           (!training->saved ||
            saved_checkpoint_restore(training->saved, &run->loop.saving, error));
}

static bool start_and_train(Run *run, const LayerspanTrainingListener *listener, Error *error) {
    Training *training = run->training;
    if (training->has_run)
        return error_set(error, STATUS_INVALID, "a training runs only once");
    training->has_run = true;
    if (!take_data(run, error) || !plan(run, error) || !open_weights(run, error) ||
        !check_saving(run, error) || !load(run, error))
        return false;
    /* While it is open, the disk keeps it beside those that replace it. */
    saved_checkpoint_close(training->saved);
    training->saved = NULL;
    if (listener)
        run->loop.listener = *listener;
    return loop_run(&run->loop, &run->state, error);
}

bool layerspan_training_run(LayerspanTraining *training, const LayerspanTrainingListener *listener,
                            LayerspanError *published) {
    Error error;
    Run *run = memory_alloc(1, sizeof *run, &error);
    if (!run)
        return publish_error(&error, published);
    run->training = training;
    bool ok = start_and_train(run, listener, &error);
    trainer_destroy(run->trainer);
    json_decref(run->loop.saving.footing);
    weight_source_destroy(run->weights);
    if (run->checkpoint)
        checkpoint_close(run->checkpoint);
    trainee_destroy(run->trainee);
    free(run);
    return ok || publish_error(&error, published);
}
