/* The mma, ldmatrix and ex2 wrappers against plain arithmetic. If these fail on a real GPU, the
 * simulation has said nothing about the tensor-core kernels. */
#include <float.h>

#include "kernels/check/values.h"
#include "tests/cuda/gpu.h"

enum { SIDE = 16, LANES = 32 };

/* Small whole numbers, so that every product and sum is exact. */
static float draw(uint64_t matrix, int row, int column) {
    return (float)(random_bits(matrix, row * SIDE + column) % 255) - 127;
}

static FragmentProbe run_probe(const Gpu *gpu, Dtype dtype, FragmentProbe probe) {
    Error error;
    FragmentProbe *on_device = gpu_copy_of(gpu, &probe, sizeof probe);
    assert_ok(gpu->inspection->probe_fragments(gpu->device, dtype, on_device, &error), error);
    assert_ok(gpu->backend->download(gpu->device, &probe, on_device, sizeof probe, &error), error);
    assert_ok(gpu->backend->finish(gpu->device, &error), error);
    gpu->backend->release(gpu->device, on_device, sizeof probe);
    return probe;
}

START_TEST(ldmatrix_gives_each_lane_its_pair) {
    FragmentProbe probe = {0};
    for (int i = 0; i < SIDE * SIDE; i++)
        probe.a[i / SIDE][i % SIDE] = i;
    Gpu gpu = gpu_open();
    probe = run_probe(&gpu, DTYPE_F16, probe);
    gpu_close(&gpu);
    for (int matrix = 0; matrix < 4; matrix++) {
        for (int i = 0; i < 2 * LANES; i++) {
            int row = i / 8, column = i % 8;
            ck_assert_int_eq(probe.loaded[i / 2][matrix][i % 2], 64 * matrix + 8 * row + column);
            ck_assert_int_eq(probe.transposed[i / 2][matrix][i % 2],
                             64 * matrix + 8 * column + row);
        }
    }
}
END_TEST

static void assert_multiplies(const Gpu *gpu, Dtype dtype) {
    FragmentProbe probe = {0};
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            value_store(dtype, probe.a[row], column, draw(1, row, column));
            value_store(dtype, probe.b[row], column, draw(2, row, column));
            probe.sums[row][column] = draw(3, row, column);
        }
    }
    probe = run_probe(gpu, dtype, probe);
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            float expected = draw(3, row, column);
            for (int k = 0; k < SIDE; k++)
                expected += draw(1, row, k) * draw(2, k, column);
            ck_assert_msg(probe.sums[row][column] == expected, "%s sums[%d][%d] is %g, not %g",
                          dtype_name(dtype), row, column, probe.sums[row][column], expected);
        }
    }
}

START_TEST(mma_multiplies) {
    Gpu gpu = gpu_open();
    assert_multiplies(&gpu, DTYPE_F16);
    gpu_close(&gpu);
}
END_TEST

START_TEST(mma_multiplies_bf16_or_refuses) {
    Gpu gpu = gpu_open();
    Error error;
    if (gpu.capability >= FIRST_BF16_CAPABILITY)
        assert_multiplies(&gpu, DTYPE_BF16);
    else
        assert_fails(gpu.inspection->probe_fragments(gpu.device, DTYPE_BF16, NULL, &error), error,
                     STATUS_INVALID, "bf16 needs sm_80");
    gpu_close(&gpu);
}
END_TEST

/* PTX promises 2 ulp. Masks rely on the exact results at both ends. */
START_TEST(powers_of_two_are_close_and_flush_to_zero) {
    enum { SPECIAL = 4 };
    FragmentProbe before = {.powers = {0, -INFINITY, -127, NAN}};
    for (int i = SPECIAL; i < LANES; i++)
        before.powers[i] = 1 - 125 * powf(random_unit(4, i), 4);
    Gpu gpu = gpu_open();
    FragmentProbe probe = run_probe(&gpu, DTYPE_F16, before);
    gpu_close(&gpu);
    ck_assert_float_eq(probe.powers[0], 1);
    ck_assert_float_eq(probe.powers[1], 0);
    ck_assert_float_eq(probe.powers[2], 0);
    ck_assert_float_nan(probe.powers[3]);
    for (int i = SPECIAL; i < LANES; i++)
        ck_assert_double_eq_tol(probe.powers[i] / exp2((double)before.powers[i]), 1,
                                2.5 * FLT_EPSILON);
}
END_TEST

START_TEST(int8_is_multiplied_and_widened) {
    Int8Probe probe, before;
    for (int i = 0; i < 16 * 32; i++)
        before.a[i / 32][i % 32] = (int8_t)random_bits(1, i);
    for (int i = 0; i < 8 * 32; i++)
        before.b[i / 32][i % 32] = (int8_t)(i * 37); /* every value once */
    for (int i = 0; i < 16 * 8; i++)
        before.sums[i / 8][i % 8] = (int32_t)draw(3, 0, i);
    memset(before.widened, 0xff, sizeof before.widened);
    Gpu gpu = gpu_open();
    Error error;
    Int8Probe *on_device = gpu_copy_of(&gpu, &before, sizeof before);
    assert_ok(gpu.inspection->probe_int8(gpu.device, on_device, &error), error);
    assert_ok(gpu.backend->download(gpu.device, &probe, on_device, sizeof probe, &error), error);
    assert_ok(gpu.backend->finish(gpu.device, &error), error);
    gpu.backend->release(gpu.device, on_device, sizeof probe);
    gpu_close(&gpu);

    for (int i = 0; i < 16 * 8; i++) {
        int32_t expected = before.sums[i / 8][i % 8];
        for (int k = 0; k < 32; k++)
            expected += before.a[i / 8][k] * before.b[i % 8][k];
        ck_assert_int_eq(probe.sums[i / 8][i % 8], expected);
    }
    for (int i = 0; i < 8 * 32; i++) {
        int8_t expected = before.b[i / 32][i % 32];
        ck_assert_float_eq(value_load(DTYPE_F16, probe.widened, i), expected);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("wrappers");
    TCase *fragments = test_add_case(suite, "fragments");
    tcase_add_test(fragments, ldmatrix_gives_each_lane_its_pair);
    tcase_add_test(fragments, mma_multiplies);
    tcase_add_test(fragments, mma_multiplies_bf16_or_refuses);
    tcase_add_test(fragments, powers_of_two_are_close_and_flush_to_zero);
    tcase_add_test(fragments, int8_is_multiplied_and_widened);
    return suite;
}
