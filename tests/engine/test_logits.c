/* Every logit of a pipeline against Transformers', from steps that are written by hand. Logits
 * never leave a device, so they are fetched as candidates, banning those already seen. */
#include <math.h>

#include "runtime/engine/blueprint.h"
#include "runtime/execute/pipeline.h"
#include "tests/engine/fixture.h"

/* As shares of the largest logit: 256 f32 roundings, and 16 roundings of a narrower type. */
static const double tolerances[DTYPE_COUNT] = {0x1p-16, 0x1p-7, 0x1p-4, 0x1p-4};

typedef struct {
    Pipeline *pipeline;
    const Limits *limits;
    Step *step;
    StepArrays arrays;
} Driver;

/* One sequence, with slots counting up from `first_slot`. */
static void begin_step(Driver *driver, Pass pass, const json_t *ids, int first_slot) {
    Step *step = driver->step = pipeline_next_step(driver->pipeline);
    step_clear(driver->limits, step, pass);
    driver->arrays = step_arrays(driver->limits, step);
    step->rows = (int)json_array_size(ids);
    for (int row = 0; row < step->rows; row++) {
        driver->arrays.tokens[row] = (int32_t)json_integer_value(json_array_get(ids, row));
        driver->arrays.positions[row] = row;
        driver->arrays.words[step->words++] = first_slot + row;
    }
    driver->arrays.spans[0] = (Span){.rows = step->rows};
    step->long_spans = step->rows > SHORT_SPAN_ROWS;
    step->short_spans = !step->long_spans;
    step->longest_span_rows = step->long_spans ? step->rows : 0;
}

static const Candidate *finish_step(const Driver *driver) {
    Error error;
    assert_ok(pipeline_submit(driver->pipeline, &error), error);
    const Candidate *candidates = pipeline_wait(driver->pipeline, &error);
    assert_ok(candidates, error);
    return candidates;
}

/* Fills up to max_candidates more of the logits, which are NaN until known. */
static void fetch_logits(Driver *driver, const json_t *test, int vocabulary, float *logits) {
    int source = (int)json_array_size(json_object_get(test, "input_ids"));
    begin_step(driver, PASS_DECODE, json_object_get(test, "decoder_ids"), source);
    Step *step = driver->step;
    for (int row = 0; source && row < step->rows; row++)
        driver->arrays.cross_spans[step->cross_spans++] = (Span){row, 1, source, step->words};
    for (int slot = 0; slot < source; slot++)
        driver->arrays.words[step->words++] = slot;
    SelectRule rule = {.candidates = driver->limits->max_candidates, .edits = step->words};
    for (int token = 0; token < vocabulary; token++)
        if (!isnan(logits[token]))
            driver->arrays.words[rule.edits + rule.banned++] = token;
    step->words += rule.banned;
    driver->arrays.rules[0] = rule;
    driver->arrays.head_index[step->head_rows++] = step->rows - 1;
    const Candidate *candidates = finish_step(driver);
    for (int i = 0; i < driver->limits->max_candidates && candidates[i].token >= 0; i++)
        logits[candidates[i].token] = candidates[i].score;
}

static void check_case(Driver *driver, const json_t *test, Dtype dtype) {
    const json_t *expected = json_object_get(test, "logits");
    float logits[1024];
    int vocabulary = (int)json_array_size(expected);
    double largest = 0;
    ck_assert(vocabulary > 0 && vocabulary <= 1024);
    for (int token = 0; token < vocabulary; token++) {
        logits[token] = NAN;
        largest = fmax(largest, fabs(json_number_value(json_array_get(expected, token))));
    }
    if (json_array_size(json_object_get(test, "input_ids"))) {
        for (Pass pass = PASS_ENCODE; pass <= PASS_CROSS; pass++) {
            begin_step(driver, pass, json_object_get(test, "input_ids"), 0);
            finish_step(driver);
        }
    }
    for (int known = 0; known < vocabulary; known += driver->limits->max_candidates)
        fetch_logits(driver, test, vocabulary, logits);
    for (int token = 0; token < vocabulary; token++)
        ck_assert_double_eq_tol(logits[token], json_number_value(json_array_get(expected, token)),
                                tolerances[dtype] * largest);
}

START_TEST(logits_equal_transformers) {
    json_auto_t *expected = fixture_expected(_i);
    /* For the most candidates, of which a model with several end tokens needs more a beam. */
    json_auto_t *flags =
        json_pack("[ss]", "--beams", json_object_get(expected, "chats") ? "16" : "32");
    LayerspanOptions *options = fixture_options(_i, flags);
    Error error;
    Blueprint blueprint;
    Reporter silent = {0};
    assert_ok(blueprint_open(&blueprint, options, &silent, &error), error);
    assert_ok(blueprint_plan(&blueprint, options, false, &error), error);
    Checkpoint *checkpoint = checkpoint_open(blueprint.repository, &error);
    assert_ok(checkpoint, error);
    WeightSource *weights = weight_source_create(blueprint.program, checkpoint, &error);
    assert_ok(weights, error);
    const Replica *replica = blueprint.plan.replicas;
    Driver driver = {pipeline_create(blueprint.program, &blueprint.machine, replica, &error),
                     &replica->limits};
    assert_ok(driver.pipeline, error);
    assert_ok(pipelines_load(&driver.pipeline, replica, 1, weights, &silent, &error), error);

    const json_t *cases = json_object_get(expected, "logits");
    ck_assert_uint_gt(json_array_size(cases), 0);
    for (size_t i = 0; i < json_array_size(cases); i++)
        check_case(&driver, json_array_get(cases, i), replica->stages[0].target.dtype);

    pipeline_destroy(driver.pipeline);
    weight_source_destroy(weights);
    checkpoint_close(checkpoint);
    blueprint_close(&blueprint);
    layerspan_options_destroy(options);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("logits");
    fixture_add_test(test_add_case(suite, "logits"), logits_equal_transformers);
    return suite;
}
