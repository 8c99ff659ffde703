#include "tests/saving/run.h"

#include <limits.h>
#include <stdio.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/random.h"
#include "runtime/execute/weight_parts.h"
#include "runtime/model/positions.h"
#include "runtime/train/footing.h"

static Error error;

static size_t row_bytes(const Trainer *trainer, int weight) {
    return trainer->trainee->program->weights[weight].inputs * sizeof(float);
}

static float *rows_of(Trainer *trainer, int index, Slot slot, int first, int count) {
    const Weight *weight = &trainer->trainee->program->weights[index];
    bool ends = first + count == weight->padded_outputs;
    bool aligned = first % MATRIX_BLOCK_OUTPUTS == 0 && (ends || count % MATRIX_BLOCK_OUTPUTS == 0);
    if (!trainee_trains(trainer->trainee, index) || first + count > weight->padded_outputs ||
        !(weight->kind == WEIGHT_MATRIX ? aligned : !first && ends))
        ck_abort_msg("outputs %d to %d of weight %d", first, first + count, index);
    return trainer->slots[index][slot] + (size_t)first * weight->inputs;
}

bool trainer_read(Trainer *trainer, int weight, Slot slot, int first, int count, float *values,
                  Error *unused) {
    (void)unused;
    memcpy(values, rows_of(trainer, weight, slot, first, count),
           count * row_bytes(trainer, weight));
    return true;
}

bool trainer_write(Trainer *trainer, int weight, Slot slot, int first, int count,
                   const float *values, Error *unused) {
    (void)unused;
    memcpy(rows_of(trainer, weight, slot, first, count), values,
           count * row_bytes(trainer, weight));
    return true;
}

static void load(Run *run) {
    const Program *program = run->trainee->program;
    run->trainer = (Trainer){run->trainee, calloc(program->weight_count, sizeof(float *[SLOTS]))};
    ck_assert_ptr_nonnull(run->trainer.slots);
    for (int i = 0; i < (int)program->weight_count; i++) {
        int outputs = program->weights[i].padded_outputs;
        if (!trainee_trains(run->trainee, i))
            continue;
        for (Slot slot = 0; slot < SLOTS; slot++)
            ck_assert((run->trainer.slots[i][slot] = calloc(outputs, row_bytes(&run->trainer, i))));
        if (run->trainee->roles[i].origin == ORIGIN_CHECKPOINT)
            assert_ok(weight_source_read(run->weights, i, 0, outputs,
                                         run->trainer.slots[i][SLOT_VALUE], &error),
                      error);
    }
}

Run *run_open(const char *model, int rank, const char *output) {
    Run *run = calloc(1, sizeof *run);
    Repository *repository = repository_open(model, NULL, &error);
    AUTO_FREE char *path = NULL;
    assert_ok(run && repository && repository_follow_adapter(repository, NULL, &error) &&
                  repository_find(repository, "config.json", &path, &error),
              error);
    json_auto_t *config = json_read_object(path, &error);
    Description description;
    assert_ok(config && description_read(config, &description, &error), error);
    Method method = {rank, rank ? 1.5f : 0, .ties = trainee_stated_ties(&description)};
    assert_ok(run->trainee = trainee_create(&description, &method, &error), error);
    run->checkpoint = checkpoint_open(repository, &error);
    assert_ok(run->checkpoint || strstr(error.message, "has no weights"), error);
    run->weights = weight_source_create(run->trainee->program, run->checkpoint, &error);
    assert_ok(run->weights, error);
    load(run);
    run->saving = (Saving){NULL, repository, run->trainee, run->weights, &run->trainer};
    assert_ok(run->saving.footing = footing_describe(&run->saving, &error), error);
    if (output)
        assert_ok(run->saving.folder = run_folder_open(output, &(Reporter){0}, &error), error);
    return run;
}

void run_close(Run *run) {
    for (size_t i = 0; i < run->trainee->program->weight_count; i++)
        for (Slot slot = 0; slot < SLOTS; slot++)
            free(run->trainer.slots[i][slot]);
    free(run->trainer.slots);
    json_decref(run->saving.footing);
    run_folder_close(run->saving.folder);
    weight_source_destroy(run->weights);
    checkpoint_close(run->checkpoint);
    trainee_destroy(run->trainee);
    repository_close(run->saving.repository);
    free(run);
}

/* Numbers the values that training changes, with one number for those that stay equal; else -1. */
static int64_t identity(const Trainee *trainee, int index, int output, int input) {
    const Description *model = &trainee->program->description;
    const Weight *weight = &trainee->program->weights[index];
    const Role *role = &trainee->roles[index];
    const Weight *base =
        role->origin == ORIGIN_CHECKPOINT ? NULL : &trainee->program->weights[role->base];
    int rank = trainee->method.adapter_rank, length = 2 * model->max_distance + 1;
    if (weight->kind == WEIGHT_DISTANCES)
        return (output / length * 2 + weight->causal) * model->distance_buckets +
               positions_bucket(model, weight->causal, output % length - model->max_distance);
    if ((role->origin == ORIGIN_ADAPTER_DOWN && output >= base->part_count * rank) ||
        (role->origin == ORIGIN_ADAPTER_UP && input / rank != weight_locate(base, output).part))
        return -1;
    return ((int64_t)(index + 1) << 32) + (int64_t)output * weight->inputs + input;
}

void run_scramble(Run *run, uint64_t seed) {
    const Program *program = run->trainee->program;
    for (int i = 0; i < (int)program->weight_count; i++) {
        const Weight *weight = &program->weights[i];
        for (int at = 0; trainee_trains(run->trainee, i) && at < weight->outputs * weight->inputs;
             at++) {
            int64_t which = identity(run->trainee, i, at / weight->inputs, at % weight->inputs);
            for (Slot slot = 0; which >= 0 && slot < SLOTS; slot++)
                run->trainer.slots[i][slot][at] = random_unit(seed * SLOTS + slot, which) - 0.5f;
        }
    }
}

void run_assert_equal(const Run *a, const Run *b, Slot slot) {
    const Program *program = a->trainee->program;
    for (int i = 0; i < (int)program->weight_count; i++)
        ck_assert_msg(
            !trainee_trains(a->trainee, i) ||
                memcmp(a->trainer.slots[i][slot], b->trainer.slots[i][slot],
                       program->weights[i].padded_outputs * row_bytes(&a->trainer, i)) == 0,
            "weight %d (%s) differs in slot %d", i, program->weights[i].parts->name, slot);
}

const char *fixture_path(const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, FIXTURES "/%s", name);
    return path;
}
