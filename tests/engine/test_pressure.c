/* At the smallest capacity that the planner accepts, a long mixed load gives the tokens of a run
 * with all the memory it wants. The scheduler asserts that no slot has leaked whenever it drains.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "tests/engine/fixture.h"

enum { REQUESTS = 10000, TEXTS = 40, MAX_BURST = 120, NLLB = 0, GPT2 = 3, POSITIONS = 128 };

static const struct {
    int fixture, requests;
    const char *beams, *new_tokens;
} loads[] = {{NLLB, REQUESTS, "32", "5"},
             {GPT2, REQUESTS / 10, "32", "5"},
             {NLLB, REQUESTS / 10, "1", "40"}};

static LayerspanOptions *options_for(int load, size_t cap_bytes) {
    char devices[64] = "cpu";
    if (cap_bytes)
        snprintf(devices, sizeof devices, "cpu=%zuB,cpu=%zuB", cap_bytes, cap_bytes);
    json_auto_t *flags =
        json_pack("[ss ss ss ss ss]", "--devices", devices, "--threads", cap_bytes ? "2" : "1",
                  "--stages", cap_bytes ? "2" : "1", "--beams", loads[load].beams,
                  "--max-new-tokens", loads[load].new_tokens);
    json_auto_t *languages = json_pack("[ssss]", "--from", "eng_Latn", "--to", "fra_Latn");
    if (loads[load].fixture == NLLB)
        json_array_extend(flags, languages);
    return fixture_options(loads[load].fixture, flags);
}

static size_t smallest_accepted_bytes(int load) {
    size_t refused = 1, accepted = (size_t)1 << 28;
    while (accepted - refused > 1) {
        size_t cap_bytes = (refused + accepted) / 2;
        LayerspanError error;
        LayerspanOptions *options = options_for(load, cap_bytes);
        LayerspanPlan *plan = layerspan_plan_create(options, NULL, &error);
        ck_assert(plan || error.status == LAYERSPAN_NO_FIT);
        *(plan ? &accepted : &refused) = cap_bytes;
        layerspan_plan_destroy(plan);
        layerspan_options_destroy(options);
    }
    return accepted;
}

static LayerspanEngine *start_engine(int load, size_t cap_bytes) {
    LayerspanError error;
    LayerspanOptions *options = options_for(load, cap_bytes);
    LayerspanEngine *engine = layerspan_engine_create(options, NULL, &error);
    assert_ok(engine, error);
    layerspan_options_destroy(options);
    return engine;
}

/* The longest start of the prose that has at most so many tokens. */
static LayerspanText text_of(const LayerspanTokenizer *tokenizer, const char *prose,
                             size_t most_tokens) {
    for (size_t bytes = strlen(prose);; bytes--) {
        LayerspanError error;
        int32_t *ids = NULL;
        size_t count = SIZE_MAX;
        layerspan_tokenize(tokenizer, (LayerspanText){prose, bytes}, &ids, &count, &error);
        free(ids);
        if (count <= most_tokens) {
            ck_assert(most_tokens < POSITIONS || count == POSITIONS);
            return (LayerspanText){prose, bytes};
        }
    }
}

/* One in eight has exactly as many tokens as the model has positions. */
static void make_texts(int load, char prose[TEXTS][1024], LayerspanText *texts) {
    LayerspanError error;
    json_auto_t *expected = fixture_expected(loads[load].fixture);
    const json_t *inputs =
        json_object_get(json_array_get(json_object_get(expected, "cases"), 0), "inputs");
    LayerspanOptions *options = options_for(load, 0);
    LayerspanTokenizer *tokenizer = layerspan_tokenizer_create(options, NULL, &error);
    assert_ok(tokenizer, error);
    for (int t = 0; t < TEXTS; t++) {
        for (size_t used = 0, part = 0; used < 1023; part++)
            used += snprintf(prose[t] + used, 1024 - used, "%s ",
                             json_string_value(json_array_get(
                                 inputs, random_bits(t, part) % json_array_size(inputs))));
        texts[t] = text_of(tokenizer, prose[t], t % 8 ? 4 + t : POSITIONS);
    }
    layerspan_tokenizer_destroy(tokenizer);
    layerspan_options_destroy(options);
}

static LayerspanJob *create_job(LayerspanEngine *engine, LayerspanText text) {
    LayerspanError error;
    LayerspanJob *job = layerspan_job_create(engine, text, &error);
    assert_ok(job, error);
    return job;
}

static void assert_same_tokens(LayerspanJob *job, LayerspanJob *unconstrained) {
    LayerspanError error;
    const LayerspanResult *actual = layerspan_job_wait(job, &error);
    const LayerspanResult *expected = actual ? layerspan_job_wait(unconstrained, &error) : NULL;
    assert_ok(expected, error);
    ck_assert_uint_eq(actual->token_count, expected->token_count);
    ck_assert_mem_eq(actual->tokens, expected->tokens, expected->token_count * sizeof(int32_t));
}

START_TEST(every_request_finishes_or_is_cancelled) {
    static char prose[TEXTS][1024];
    LayerspanText texts[TEXTS];
    LayerspanJob *unconstrained[TEXTS], *jobs[MAX_BURST];
    make_texts(_i, prose, texts);
    LayerspanEngine *roomy = start_engine(_i, 0),
                    *tight = start_engine(_i, smallest_accepted_bytes(_i));
    for (int t = 0; t < TEXTS; t++)
        unconstrained[t] = create_job(roomy, texts[t]);
    layerspan_jobs_start(unconstrained, TEXTS);

    for (int sent = 0, burst; sent < loads[_i].requests; sent += burst) {
        burst = 1 + (int)(random_bits(1, sent) % MAX_BURST);
        for (int i = 0; i < burst; i++)
            jobs[i] = create_job(tight, texts[random_bits(2, sent + i) % TEXTS]);
        layerspan_jobs_start(jobs, burst);
        for (int i = 0; i < burst; i++) {
            /* The next job is under way by now, and later ones are waiting. */
            uint64_t dice = random_bits(3, sent + i);
            int victim = i + 1 + (dice % 8 ? 0 : (int)(dice >> 60));
            if (jobs[i])
                assert_same_tokens(jobs[i], unconstrained[random_bits(2, sent + i) % TEXTS]);
            layerspan_job_destroy(jobs[i]);
            if (dice % 4 == 0 && victim < burst) {
                layerspan_job_destroy(jobs[victim]);
                jobs[victim] = NULL;
            }
        }
    }
    for (int t = 0; t < TEXTS; t++)
        layerspan_job_destroy(unconstrained[t]);
    layerspan_engine_destroy(tight);
    layerspan_engine_destroy(roomy);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("pressure");
    tcase_add_loop_test(test_add_case(suite, "long"), every_request_finishes_or_is_cancelled, 0, 1);
    tcase_add_loop_test(test_add_case(suite, "short"), every_request_finishes_or_is_cancelled, 1,
                        sizeof loads / sizeof *loads);
    return suite;
}
