/* Draws must follow probabilities worked out by hand, in the CPU's kernel and in the reference. */
#include "base/memory.h"
#include "kernels/backend.h"
#include "kernels/check/reference.h"
#include "tests/support/test.h"

enum { TOKENS = 6, DRAWS = 20000, STRIDE = MATRIX_BLOCK_OUTPUTS };

static const float odds[TOKENS] = {2, 8, 1, 4, 4, 1};

static const struct {
    SelectRule rule;
    double odds[TOKENS];
} settings[] = {
    {{.temperature = 1, .top_p = 1}, {2, 8, 1, 4, 4, 1}},
    {{.temperature = 0.5f, .top_p = 1}, {4, 64, 1, 16, 16, 1}},
    {{.temperature = 1, .top_p = 1, .top_k = 2}, {0, 8, 0, 4, 4, 0}},
    {{.temperature = 1, .top_p = 0.85f}, {2, 8, 0, 4, 4, 0}},
    {{.temperature = 1, .top_p = 0.85f, .top_k = 4}, {0, 8, 0, 4, 4, 0}},
    {{.temperature = 1, .top_p = 0.1f}, {0, 8, 0, 0, 0, 0}},
    {{.temperature = 1, .top_p = 0.1f, .keep_at_least = 4}, {2, 8, 0, 4, 4, 0}},
    {{.temperature = 1, .top_p = 1, .banned = 1}, {2, 0, 1, 4, 4, 1}},
    {{.temperature = 1, .top_p = 1, .penalized = 1, .penalty = 3}, {2, 2, 1, 4, 4, 1}},
};

static SelectOp prepare_draws(const SelectRule *rule) {
    static _Alignas(BUFFER_ALIGN_BYTES) float logits[DRAWS][STRIDE];
    static SelectRule rules[DRAWS];
    static Candidate draws[DRAWS];
    static const int32_t edited_token = 1;
    for (int row = 0; row < DRAWS; row++) {
        for (int token = 0; token < TOKENS; token++)
            logits[row][token] = logf(odds[token]);
        rules[row] = *rule;
        rules[row].seed = random_bits(7, row);
        rules[row].candidates = rules[row].sample = 1;
    }
    return (SelectOp){DRAWS, TOKENS, (float *)logits, STRIDE, rules, &edited_token, draws, 1};
}

static void assert_frequencies(const Candidate *draws, const double *expected_odds) {
    double total = 0;
    for (int token = 0; token < TOKENS; token++)
        total += expected_odds[token];
    for (int token = 0; token < TOKENS; token++) {
        int count = 0;
        for (int row = 0; row < DRAWS; row++)
            count += draws[row].token == token;
        double chance = expected_odds[token] / total;
        double deviation = sqrt(DRAWS * chance * (1 - chance));
        ck_assert_msg(fabs(count - DRAWS * chance) <= 4 * deviation,
                      "token %d came %d times, not about %.0f", token, count, DRAWS * chance);
    }
}

START_TEST(the_cpu_draws_fairly) {
    Error error;
    Device *device = cpu_backend.open(&(DeviceOptions){.threads = 2}, &error);
    assert_ok(device, error);
    SelectOp op = prepare_draws(&settings[_i].rule);
    op.scratch.bytes = cpu_sizes.select_scratch_bytes(DRAWS, TOKENS, 1, device->threads);
    op.scratch.data = cpu_backend.alloc(device, op.scratch.bytes, &error);
    assert_ok(op.scratch.data, error);
    assert_ok(cpu_backend.select(device, &op, &error), error);
    assert_frequencies(op.output, settings[_i].odds);
    cpu_backend.release(device, op.scratch.data, op.scratch.bytes);
    cpu_backend.close(device);
}
END_TEST

START_TEST(the_reference_draws_fairly) {
    Error error;
    SelectOp op = prepare_draws(&settings[_i].rule);
    assert_ok(reference_select(&op, &error), error);
    assert_frequencies(op.output, settings[_i].odds);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("sampling");
    TCase *tests = test_add_case(suite, "draws");
    tcase_add_loop_test(tests, the_cpu_draws_fairly, 0, COUNT_OF(settings));
    tcase_add_loop_test(tests, the_reference_draws_fairly, 0, COUNT_OF(settings));
    return suite;
}
