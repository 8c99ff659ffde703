/* Every case of kernels/check on a CUDA module. CK_RUN_CASE picks a dtype, and CK_EXCLUDE_TAGS=bf16
 * leaves out what a card before sm_80 cannot run. With CHECK_ONLY, just the cases whose names
 * contain its text run. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/check/check.h"
#include "tests/cuda/gpu.h"

static bool variant_is_expected(const char *name, Dtype dtype) {
    const char *last_part = strrchr(name, '/') + 1;
    for (Dtype other = 0; other < DTYPE_COUNT; other++)
        if (other != dtype && strcmp(last_part, dtype_name(other)) == 0)
            return false;
    if (strcmp(name, "linear/library-epilogue") == 0) {
        const char *epilogues = getenv("CUDASIM_EPILOGUES");
        return !epilogues || strcmp(epilogues, "0") != 0;
    }
    return strstr(name, "probe/") != name;
}

static void assert_cases_pass(const Gpu *gpu, Dtype dtype, const char *only) {
    int runs = 0, failures = 0;
    for (int i = 0; i < check_case_count(CHECK_FULL); i++) {
        Error error;
        if (only && !strstr(check_case_name(i), only))
            continue;
        runs++;
        if (!check_case_run(gpu->device, dtype, i, &error)) {
            fprintf(stderr, "%s\n", error.message);
            failures++;
        }
    }
    ck_assert_msg(runs > 0 && failures == 0, "%d of %d cases failed", failures, runs);
}

/* One test, because the counts of launches start afresh in each test's process. */
START_TEST(cases_pass_and_reach_every_variant) {
    Dtype dtype = _i;
    const char *only = getenv("CHECK_ONLY");
    Gpu gpu = gpu_open();
    assert_cases_pass(&gpu, dtype, only);
    gpu_close(&gpu);

    ck_assert_ptr_nonnull(gpu.inspection->variant_name(0));
    for (int i = 0; !only && gpu.inspection->variant_name(i); i++) {
        const char *name = gpu.inspection->variant_name(i);
        uint64_t launches = gpu.inspection->variant_launches(i);
        ck_assert_msg((launches > 0) == variant_is_expected(name, dtype),
                      "the cases in %s launch %s %llu times", dtype_name(dtype), name,
                      (unsigned long long)launches);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cuda");
    for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        TCase *cases = test_add_case(suite, dtype_name(dtype));
        tcase_set_tags(cases, dtype_name(dtype));
        tcase_add_loop_test(cases, cases_pass_and_reach_every_variant, dtype, dtype + 1);
    }
    return suite;
}
