/* Start-up finds that the libraries took more than the estimated reserve. */
#include "base/memory.h"
#include "partition/cards.h"
#include "runtime/plan/budget.h"
#include "runtime/plan/context.h"
#include "tests/support/test.h"

static size_t measured_free_bytes;

static bool describe_measured(int index, GpuInfo *info, Error *error) {
    (void)index;
    bool found = cards_find("t4", info, error);
    info->free_bytes = measured_free_bytes;
    return found;
}

static const Backend measuring = {.describe_gpu = describe_measured};

static Program *program;
static Generation generation;
static Machine machine;
static PlanInput input;
static Context context;
static Plan plan;
static Limits first;

static void describe_site(const json_t *config, int cards) {
    Error error;
    Description model;
    assert_ok(description_read(config, &model, &error), error);
    assert_ok(generation_read(config, &model, &generation, &error), error);
    assert_ok(program = program_create(&model, &error), error);
    machine = (Machine){.cuda = &measuring, .place_count = cards};
    for (int i = 0; i < cards; i++) {
        machine.places[i] = (Place){.name = "gpu",
                                    .is_gpu = true,
                                    .index = i,
                                    .dtype = DTYPE_F16,
                                    .rates = {25e12, 240e9, 3e-6}};
        assert_ok(cards_find("t4", &machine.places[i].gpu, &error), error);
    }
    input = (PlanInput){program, &generation, &machine};
}

static void plan_for_two_cards(void) {
    Error error;
    json_auto_t *config =
        json_pack("{ss si si si si si}", "model_type", "gpt2", "n_embd", 1600, "n_layer", 48,
                  "n_head", 25, "vocab_size", 50257, "max_new_tokens", 200);
    describe_site(config, 2);
    input.stages = 2;
    assert_ok(plan_make(&input, &plan, &error), error);
    first = plan.replicas[0].limits;
}

/* Of Llama 3.2 3B in f16. */
static const size_t weight_bytes = 2 * (size_t)3212749824, token_bytes = 28 * 2 * 8 * 128 * 2;

static void plan_for_one_card(void) {
    Error error;
    json_auto_t *config =
        json_pack("{ss si si si si si si si sb}", "model_type", "llama", "hidden_size", 3072,
                  "num_hidden_layers", 28, "num_attention_heads", 24, "num_key_value_heads", 8,
                  "intermediate_size", 8192, "vocab_size", 128256, "max_position_embeddings",
                  131072, "tie_word_embeddings", true);
    describe_site(config, 1);
    context = (Context){&program->description};
    assert_ok(context_plan(&context, &input, &plan, &error), error);
    ck_assert_int_eq(context.model->positions, 65536);
}

static void destroy_program(void) {
    plan_release(&plan);
    program_destroy(program);
}

START_TEST(a_good_estimate_changes_nothing) {
    Error error;
    measured_free_bytes = machine.places[0].gpu.free_bytes - 300 * MIB;
    assert_ok(plan_revise(&input, &plan, &error), error);
    ck_assert_mem_eq(&plan.replicas[0].limits, &first, sizeof plan.replicas[0].limits);
}
END_TEST

START_TEST(the_cache_shrinks_to_what_is_left) {
    Error error;
    measured_free_bytes = 3 * GIB;
    assert_ok(plan_revise(&input, &plan, &error), error);
    ck_assert_int_lt(plan.replicas[0].limits.cache_slots, first.cache_slots);
    for (int s = 0; s < 2; s++)
        ck_assert_uint_le(plan.replicas[0].stages[s].layout.total_bytes + LATE_RESERVE_BYTES,
                          3 * GIB);
    /* The links were made for these. */
    ck_assert_int_eq(plan.replicas[0].limits.lanes, first.lanes);
    ck_assert_int_eq(plan.replicas[0].limits.step_rows, first.step_rows);
}
END_TEST

START_TEST(too_little_is_refused_before_loading) {
    Error error;
    measured_free_bytes = GIB;
    assert_fails(plan_revise(&input, &plan, &error), error, STATUS_NO_FIT, "short");
}
END_TEST

START_TEST(a_chosen_context_shrinks_to_what_is_left) {
    Error error;
    int step_rows = plan.replicas[0].limits.step_rows;
    measured_free_bytes = weight_bytes + 20000 * token_bytes + LATE_RESERVE_BYTES;
    assert_ok(context_revise(&context, &input, &plan, &error), error);
    ck_assert_int_eq(context.model->positions, 16384);
    const Replica *replica = plan.replicas;
    ck_assert_int_ge(replica->limits.cache_slots, 16384);
    ck_assert_uint_le(replica->stages[0].layout.total_bytes + LATE_RESERVE_BYTES,
                      measured_free_bytes);
    ck_assert_int_eq(replica->limits.step_rows, step_rows); /* the links were made for this */
}
END_TEST

START_TEST(a_given_context_is_refused_instead) {
    Error error;
    context.given = true;
    measured_free_bytes = weight_bytes + 20000 * token_bytes + LATE_RESERVE_BYTES;
    assert_fails(context_revise(&context, &input, &plan, &error), error, STATUS_NO_FIT, "short");
}
END_TEST

START_TEST(a_context_too_short_for_use_is_refused) {
    Error error;
    measured_free_bytes = weight_bytes + 1000 * token_bytes + LATE_RESERVE_BYTES;
    assert_fails(context_revise(&context, &input, &plan, &error), error, STATUS_NO_FIT, "short");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("plan");
    TCase *tests = test_add_case(suite, "revision");
    tcase_add_checked_fixture(tests, plan_for_two_cards, destroy_program);
    tcase_add_test(tests, a_good_estimate_changes_nothing);
    tcase_add_test(tests, the_cache_shrinks_to_what_is_left);
    tcase_add_test(tests, too_little_is_refused_before_loading);
    TCase *contexts = test_add_case(suite, "context");
    tcase_add_checked_fixture(contexts, plan_for_one_card, destroy_program);
    tcase_add_test(contexts, a_chosen_context_shrinks_to_what_is_left);
    tcase_add_test(contexts, a_given_context_is_refused_instead);
    tcase_add_test(contexts, a_context_too_short_for_use_is_refused);
    return suite;
}
