/* Rules that the fixtures do not reach. Expected values follow Transformers' documentation. */
#include "base/memory.h"
#include "runtime/decode/rules.h"
#include "tests/support/test.h"

static const Description model = {.vocabulary = 100, .positions = 64};

static bool read_text(const char *text, Generation *generation, Error *error) {
    json_auto_t *config = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(config);
    return generation_read(config, &model, generation, error);
}

static void assert_banned(const char *config, const int32_t *tokens, int length,
                          const int32_t *expected, int count) {
    Generation generation;
    SelectRule rule;
    Error error;
    int32_t words[64] = {0}, used = 0;
    assert_ok(read_text(config, &generation, &error), error);
    rules_for_row(&generation, (History){tokens, length, 1}, &rule, words, &used);
    ck_assert_int_eq(rule.banned, count);
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(words[i], expected[i]);
    ck_assert_int_le(used, rules_max_words(&generation, length));
}

START_TEST(bad_words_ban_their_last_token) {
    const char *config = "{\"eos_token_id\": 2, \"bad_words_ids\": [[2], [9], [5, 6, 7], [4, 8]]}";
    assert_banned(config, (int32_t[]){1, 5, 6}, 3, (int32_t[]){9, 7}, 2);
    assert_banned(config, (int32_t[]){1, 6}, 2, (int32_t[]){9}, 1);
}
END_TEST

START_TEST(suppressed_tokens_include_the_end) {
    assert_banned("{\"eos_token_id\": 2, \"suppress_tokens\": [2, 3]}", (int32_t[]){1}, 1,
                  (int32_t[]){2, 3}, 2);
}
END_TEST

START_TEST(every_end_token_waits_for_the_minimum) {
    const char *config = "{\"eos_token_id\": [2, 3], \"min_length\": 3}";
    assert_banned(config, (int32_t[]){1, 5}, 2, (int32_t[]){2, 3}, 2);
    assert_banned(config, (int32_t[]){1, 5, 6}, 3, (int32_t[]){0}, 0);
}
END_TEST

START_TEST(lengths_follow_transformers) {
    Generation generation;
    Error error;
    assert_ok(read_text("{\"max_length\": null}", &generation, &error), error);
    ck_assert_int_eq(generation_max_length(&generation, &model, 5), 25);
    ck_assert_int_eq(generation_max_length(&generation, &model, 60), 64);
    assert_ok(read_text("{\"max_length\": 30}", &generation, &error), error);
    ck_assert_int_eq(generation_max_length(&generation, &model, 5), 30);
    assert_ok(read_text("{\"max_length\": 30, \"max_new_tokens\": 40}", &generation, &error),
              error);
    ck_assert_int_eq(generation_max_length(&generation, &model, 5), 45);
    ck_assert_int_eq(generation_max_length(&generation, &model, 60), 65);
}
END_TEST

START_TEST(settings_that_cannot_be_honoured_are_refused) {
    Generation generation;
    Error error;
    assert_ok(read_text("{\"typical_p\": 1.0, \"num_beam_groups\": 1}", &generation, &error),
              error);
    static const char *const CASES[][2] = {
        {"{\"typical_p\": 0.9}", "typical_p is not supported"},
        {"{\"top_h\": 0.4}", "top_h is not supported"},
        {"{\"watermarking_config\": {\"bias\": 2}}", "watermarking_config is not supported"},
        {"{\"num_beams\": 0}", "num_beams must be a whole number from 1 to 32, not 0"},
        {"{\"num_beams\": 2.5}", "not 2.5"},
        {"{\"top_p\": \"0,9\"}", "top_p must be a number from 0 to 1, not \"0,9\""},
        {"{\"do_sample\": \"True\"}", "do_sample must be true or false, not \"True\""},
        {"{\"early_stopping\": \"true\"}", "early_stopping must be true, false or \"never\""},
        {"{\"forced_bos_token_id\": 100}",
         "forced_bos_token_id must be a whole number from 0 to 99"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_fails(read_text(CASES[i][0], &generation, &error), error, STATUS_INVALID,
                     CASES[i][1]);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("decode");
    TCase *tests = test_add_case(suite, "generation");
    tcase_add_test(tests, bad_words_ban_their_last_token);
    tcase_add_test(tests, suppressed_tokens_include_the_end);
    tcase_add_test(tests, every_end_token_waits_for_the_minimum);
    tcase_add_test(tests, lengths_follow_transformers);
    tcase_add_test(tests, settings_that_cannot_be_honoured_are_refused);
    return suite;
}
