/* The whole planner against brute force: every grouping of up to three unequal GPUs, every order,
 * every pair of cuts and every batch size, judged by the same prediction. */
#include "base/memory.h"

#include "runtime/plan/assess.h"
#include "runtime/plan/batch.h"

#include "runtime/plan/cut.h"
#include "tests/support/test.h"

enum { MAX_GPUS = 3, PROBLEMS = 1000 };

typedef struct {
    Program *program;
    Generation generation;
    Machine machine;
    Site site;
    double best_rates[1 << MAX_GPUS]; /* of one replica on exactly these GPUs */
    double best_latency;              /* of one chain, which is all that the planner promises */
} Problem;

static int draw(uint64_t seed, int counter, int least, int most) {
    return least + (int)(random_bits(seed, counter) % (most - least + 1));
}

static void make_model(Problem *problem, uint64_t seed) {
    Error error;
    Description model;
    json_auto_t *config =
        json_pack("{ss si si si si si si si si si si si}", "model_type", "bart", "d_model", 2048,
                  "vocab_size", draw(seed, 0, 1000, 100000), "encoder_layers", draw(seed, 1, 1, 3),
                  "decoder_layers", draw(seed, 2, 1, 3), "encoder_attention_heads", 16,
                  "decoder_attention_heads", 16, "encoder_ffn_dim", draw(seed, 3, 1, 8) * 4096,
                  "decoder_ffn_dim", draw(seed, 4, 1, 8) * 4096, "decoder_start_token_id", 2,
                  "num_beams", draw(seed, 5, 8, 32), "max_new_tokens", 100);
    assert_ok(description_read(config, &model, &error), error);
    if (seed % 4 == 0)
        model.encoder.layers = 0;
    assert_ok(generation_read(config, &model, &problem->generation, &error), error);
    assert_ok(problem->program = program_create(&model, &error), error);
}

static void make_problem(Problem *problem, uint64_t seed, Objective objective) {
    *problem =
        (Problem){.machine.place_count = draw(seed, 10, 2, MAX_GPUS), .best_latency = INFINITY};
    make_model(problem, seed);
    for (int i = 0; i < problem->machine.place_count; i++)
        problem->machine.places[i] = (Place){
            .is_gpu = true,
            .index = i,
            .dtype = DTYPE_F16,
            .gpu.free_bytes = draw(seed, 20 + i, 600, 2000) * MIB,
            .rates = {draw(seed, 30 + i, 5, 80) * 1e12, draw(seed, 40 + i, 100, 900) * 1e9, 3e-6}};
    PlanInput input = {problem->program, &problem->generation, &problem->machine, 0, objective};
    site_create(&input, 0, &problem->site);
}

static bool is_one_chain(const Replica *replica) {
    for (int s = 1, decoding = 0; s < replica->stage_count; s++) {
        decoding |= layers_count(replica->stages[s - 1].layers, STACK_DECODER);
        if (decoding && layers_count(replica->stages[s].layers, STACK_ENCODER))
            return false;
    }
    return true;
}

static void judge(Problem *problem, unsigned gpus, Replica *replica) {
    Error error;
    for (int batch = 0; batch < batch_count(&problem->site, replica); batch++) {
        batch_set(&problem->site, batch, replica);
        if (!assess_replica(&problem->site, replica, &error))
            ck_abort_msg("%s", error.message);
        if (replica->shortfall_bytes)
            return;
        problem->best_rates[gpus] = fmax(problem->best_rates[gpus], replica->tokens_per_second);
        if (is_one_chain(replica))
            problem->best_latency = fmin(problem->best_latency, replica->latency_seconds);
    }
}

/* Appends each possible next stage. */
static void enumerate(Problem *problem, unsigned gpus, Replica *replica, int encoder, int decoder) {
    int border = problem->program->description.encoder.layers, end = problem->program->layer_count;
    if (encoder == border && decoder == end)
        judge(problem, gpus, replica);
    for (int gpu = 0; gpu < problem->machine.place_count; gpu++) {
        if (gpus >> gpu & 1)
            continue;
        PlanStage *stage = site_add_stage(&problem->site, gpu, replica);
        for (int e = encoder; e <= border; e++) {
            for (int d = decoder + (e == encoder); d <= end; d++) {
                stage->layers = (LayerSet){{{encoder, e}, {decoder, d}}};
                enumerate(problem, gpus | 1u << gpu, replica, e, d);
            }
        }
        replica->stage_count--;
        replica->worker_count--;
    }
}

static double best_total(const Problem *problem, unsigned gpus) {
    double best = 0;
    for (unsigned group = gpus; group; group = (group - 1) & gpus)
        best = fmax(best, problem->best_rates[group] + best_total(problem, gpus & ~group));
    return best;
}

START_TEST(no_plan_is_clearly_better) {
    static Problem problem;
    int refused = 0, replicated = 0, pipelined = 0;
    /* The planner forgoes a slight gain from a larger batch, a longer pipeline or one more replica.
     */
    double allowed_loss = pow(WORTHWHILE_SPEEDUP, 3);
    for (uint64_t seed = 0; seed < PROBLEMS; seed++) {
        Error error;
        Plan plan = {0};
        make_problem(&problem, seed + _i * PROBLEMS, _i);
        enumerate(&problem, 0, &(Replica){0}, 0, problem.program->description.encoder.layers);
        double best = best_total(&problem, (1u << problem.machine.place_count) - 1);
        bool made = plan_make(&problem.site.input, &plan, &error);
        ck_assert_msg(made == (best > 0), "problem %d: the two disagree on whether it fits",
                      (int)seed);
        if (made && _i == OBJECTIVE_LATENCY)
            ck_assert_double_le(plan.latency_seconds, problem.best_latency * allowed_loss);
        else if (made)
            ck_assert_double_le(best, plan.tokens_per_second * allowed_loss);
        ck_assert_double_le(plan.tokens_per_second, best * (1 + 1e-9));
        refused += !made;
        replicated += plan.replica_count > 1;
        pipelined += made && plan.replicas[0].stage_count > 1;
        plan_release(&plan);
        program_destroy(problem.program);
    }
    ck_assert_msg(refused > 100 && pipelined > 100 && replicated > 5, "every outcome must occur");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("plan");
    tcase_add_loop_test(test_add_case(suite, "choice"), no_plan_is_clearly_better,
                        OBJECTIVE_THROUGHPUT, OBJECTIVE_LATENCY + 1);
    return suite;
}
