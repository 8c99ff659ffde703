#include "runtime/train/trainer.h"

#include "base/memory.h"
#include "runtime/ranks/ranks.h"
#include "runtime/train/courier.h"
#include "runtime/train/distances.h"
#include "runtime/train/rounds.h"

/* Powers of two, so that scaling rounds nothing. */
#define FIRST_SCALE 0x1p16f
#define LEAST_SCALE 0x1p-8f
#define MOST_SCALE 0x1p24f
enum { STEPS_BEFORE_GROWTH = 1000 };

struct Trainer {
    Workshop shop;
    double scale, gradient_norm; /* of the gradients that wait for an update */
};

/* On rank 0 the plan is only read. */
static bool send_plan(const Machine *machine, const TrainPlan *plan, Error *error) {
    return courier_share_plan(machine, (TrainPlan *)plan, error);
}

Trainer *trainer_create(const Trainee *trainee, const Machine *machine, const TrainPlan *plan,
                        const Reporter *reporter, Error *error) {
    Trainer *trainer = memory_alloc(1, sizeof *trainer, error);
    Description model = trainee->program->description;
    Method method = trainee->method;
    if (!trainer || !ranks_order(DUTY_CONNECT_TRAINER, error) ||
        !ranks_conclude(courier_share_task(&model, &method, error) &&
                            send_plan(machine, plan, error) &&
                            workshop_open(&trainer->shop, trainee, machine, plan, error),
                        error) ||
        !machine_refresh(machine, error)) {
        trainer_destroy(trainer);
        return NULL;
    }
    fabric_note_fallbacks((const Fabric *[]){&trainer->shop.fabric}, 1, reporter);
    return trainer;
}

void trainer_destroy(Trainer *trainer) {
    if (!trainer)
        return;
    Error error;
    bool together = ranks_order(DUTY_CLOSE_TRAINER, &error);
    workshop_close(&trainer->shop);
    if (together)
        ranks_conclude(true, &error);
    free(trainer);
}

bool trainer_load(Trainer *trainer, const TrainPlan *plan, const WeightSource *weights,
                  uint64_t seed, const Reporter *reporter, Error *error) {
    Workshop *shop = &trainer->shop;
    return ranks_order(DUTY_LOAD_TRAINER, error) &&
           ranks_conclude(send_plan(shop->machine, plan, error) &&
                              workshop_load(shop, plan, weights, seed, reporter, error),
                          error);
}

static bool needs_scaling(const TrainPlan *plan) {
    for (int s = 0; s < plan->depth; s++)
        if (train_rows_dtype(&plan->stages[s].share.target) == DTYPE_F16)
            return true;
    return false;
}

static double count_targets(const Batch *batch) {
    double targets = 0;
    for (const Example *e = batch->examples; e < batch->examples + batch->count; e++)
        for (int row = 0; row < e->counts[SIDE_TARGET]; row++)
            targets += e->targets[row] != NO_TARGET;
    return targets;
}

static bool measure_gradients(Workshop *shop, float scale, double *norm, Error *error) {
    double squares = 0;
    if ((shop->plan->replica_count > 1 && !workshop_carry_out(shop, &(Order){ORDER_SUM}, error)) ||
        !distances_share_gradients(shop, &squares, error) ||
        !workshop_carry_out(shop, &(Order){ORDER_MEASURE, .scale = 1 / scale}, error))
        return false;
    squares /= (double)scale * scale;
    for (int s = 0; s < shop->plan->depth; s++)
        for (int region = 0; region < MEASURED_REGIONS; region++)
            for (int part = 0; part < SQUARE_PARTS; part++)
                squares += shop->exchange.squares[s].parts[region][part];
    *norm = sqrt(squares);
    return true;
}

static bool attempt(Workshop *shop, const Batch *batch, float scale, BatchResult *result,
                    Error *error) {
    double targets = count_targets(batch);
    if (!targets)
        return error_set(error, STATUS_INVALID, "a batch has no token to predict");
    AUTO_FREE ExampleScore *scores = memory_alloc(batch->count, sizeof *scores, error);
    Purpose purpose = {true, batch->label_smoothing, (float)(scale / targets)};
    if (!scores || !rounds_run(shop, batch, purpose, scores, error))
        return false;
    result->loss = 0;
    for (int i = 0; i < batch->count; i++)
        result->loss += scores[i].loss_sum / targets;
    return measure_gradients(shop, scale, &result->gradient_norm, error);
}

bool trainer_differentiate(Trainer *trainer, const Batch *batch, LossScale *scale,
                           BatchResult *result, Error *error) {
    Workshop *shop = &trainer->shop;
    bool scales = needs_scaling(shop->plan);
    if (!scales)
        *scale = (LossScale){1};
    else if (!scale->scale || (scale->scale == 1 && !scale->steady_steps)) /* never scaled */
        *scale = (LossScale){FIRST_SCALE};
    else if (scale->steady_steps >= STEPS_BEFORE_GROWTH)
        *scale = (LossScale){fminf(2 * scale->scale, MOST_SCALE)};
    for (;; *scale = (LossScale){scale->scale / 2}) {
        if (!attempt(shop, batch, scale->scale, result, error))
            return false;
        if (isfinite(result->loss) && isfinite(result->gradient_norm))
            break;
        if (!workshop_carry_out(shop, &(Order){ORDER_DISCARD}, error))
            return false;
        if (!scales || !isfinite(result->loss) || scale->scale <= LEAST_SCALE)
            return error_set(error, STATUS_FAILED, "the %s is not finite",
                             isfinite(result->loss) ? "gradient" : "loss");
    }
    scale->steady_steps += scales;
    trainer->scale = scale->scale;
    trainer->gradient_norm = result->gradient_norm;
    return true;
}

bool trainer_update(Trainer *trainer, const Update *update, Error *error) {
    double step = (double)update->step;
    /* The small term is PyTorch's. */
    double clipped =
        update->clip_norm ? fmin(update->clip_norm / (trainer->gradient_norm + 1e-6), 1) : 1;
    AdamRule rule = {.gradient_scale = (float)(clipped / trainer->scale),
                     .beta1 = (float)update->beta1,
                     .beta2 = (float)update->beta2,
                     .rest1 = (float)(1 - update->beta1),
                     .rest2 = (float)(1 - update->beta2),
                     .decay = (float)(1 - update->learning_rate * update->weight_decay),
                     .step_size = (float)(update->learning_rate / (1 - pow(update->beta1, step))),
                     .variance_scale = (float)(1 / sqrt(1 - pow(update->beta2, step))),
                     .epsilon = (float)update->epsilon};
    return workshop_carry_out(&trainer->shop, &(Order){ORDER_STEP, .rule = rule}, error);
}

bool trainer_evaluate(Trainer *trainer, const Batch *batch, ExampleScore *scores, Error *error) {
    return rounds_run(&trainer->shop, batch, (Purpose){.smoothing = batch->label_smoothing}, scores,
                      error);
}

bool trainer_read(Trainer *trainer, int weight, Slot slot, int first, int count, float *values,
                  Error *error) {
    trainer->shop.exchange.values = values;
    return workshop_carry_out(&trainer->shop,
                              &(Order){ORDER_READ, .rows = {weight, slot, first, count}}, error);
}

bool trainer_write(Trainer *trainer, int weight, Slot slot, int first, int count,
                   const float *values, Error *error) {
    trainer->shop.exchange.values = (float *)values;
    return workshop_carry_out(&trainer->shop,
                              &(Order){ORDER_WRITE, .rows = {weight, slot, first, count}}, error);
}

const TrainStageMemory *trainer_stage(const Trainer *trainer, int stage) {
    return &trainer->shop.stages[stage];
}

bool trainer_find_ties(const Program *program, const WeightSource *weights, Ties *ties,
                       Error *error) {
    const PassProgram *encode = &program->passes[PASS_ENCODE];
    int table = program->passes[PASS_DECODE].embedding;
    *ties = trainee_stated_ties(&program->description);
    return (!ties->head || weight_source_same(weights, table, program_head(program)->matrix,
                                              &ties->head, error)) &&
           (!ties->stacks || !encode->count ||
            weight_source_same(weights, table, encode->embedding, &ties->stacks, error));
}
