#include "tests/kernels/runner.h"
#include "tests/support/test.h"

static void assert_case(int threads, int index) {
    runner_assert_case(&cpu_backend, &(DeviceOptions){.threads = threads}, DTYPE_F32, index);
}

START_TEST(matches_the_reference_on_one_thread) {
    assert_case(1, _i);
}
END_TEST

START_TEST(matches_the_reference_on_two_threads) {
    assert_case(2, _i);
}
END_TEST

START_TEST(matches_the_reference_on_three_threads) {
    assert_case(3, _i);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cpu-kernels");
    int cases = check_case_count(CHECK_FULL);
    tcase_add_loop_test(test_add_case(suite, "one-thread"), matches_the_reference_on_one_thread, 0,
                        cases);
    tcase_add_loop_test(test_add_case(suite, "two-threads"), matches_the_reference_on_two_threads,
                        0, cases);
    tcase_add_loop_test(test_add_case(suite, "three-threads"),
                        matches_the_reference_on_three_threads, 0, cases);
    return suite;
}
