/* Every case of kernels/check on a CUDA module. CK_RUN_CASE picks a dtype, and CK_EXCLUDE_TAGS=bf16
 * leaves out what a card before sm_80 cannot run. */
#include <stdio.h>

#include "base/memory.h"
#include "kernels/check/check.h"
#include "tests/cuda/gpu.h"

enum { MAX_VARIANTS = 256 };

/* A variant for one dtype has it at the end of its name. */
static bool variant_serves(const char *name, Dtype dtype) {
    const char *last_part = strrchr(name, '/') + 1;
    for (Dtype other = 0; other < DTYPE_COUNT; other++)
        if (other != dtype && strcmp(last_part, dtype_name(other)) == 0)
            return false;
    return strstr(name, "probe/") != name;
}

/* One test, because the counts of launches must outlive the cases. */
START_TEST(cases_pass_and_reach_every_variant) {
    Dtype dtype = _i;
    Gpu gpu = gpu_open();
    uint64_t before[MAX_VARIANTS] = {0};
    int variants = 0, failures = 0;
    for (; variants < MAX_VARIANTS && gpu.inspection->variant_name(variants); variants++)
        before[variants] = gpu.inspection->variant_launches(variants);
    ck_assert(variants > 0 && variants < MAX_VARIANTS);

    for (int i = 0; i < check_case_count(CHECK_FULL); i++) {
        Error error;
        if (!check_case_run(gpu.device, dtype, i, &error)) {
            fprintf(stderr, "%s\n", error.message);
            failures++;
        }
    }
    gpu_close(&gpu);
    ck_assert_int_eq(failures, 0);

    for (int i = 0; i < variants; i++) {
        const char *name = gpu.inspection->variant_name(i);
        ck_assert_msg(!variant_serves(name, dtype) ||
                          gpu.inspection->variant_launches(i) > before[i],
                      "no case in %s reaches %s", dtype_name(dtype), name);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cuda");
    add_fragment_tests(suite);
    add_launch_tests(suite);
    for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        TCase *cases = test_add_case(suite, dtype_name(dtype));
        tcase_set_tags(cases, dtype_name(dtype));
        tcase_add_loop_test(cases, cases_pass_and_reach_every_variant, dtype, dtype + 1);
    }
    return suite;
}
