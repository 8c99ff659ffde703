/* Ops that reach past 8 GiB into one buffer, where a 32-bit offset would wrap. A simulated GPU pays
 * only for the pages that are written, and the rest reads as NaN. */
#include "base/memory.h"
#include "kernels/check/values.h"
#include "kernels/train.h"
#include "tests/cuda/gpu.h"

enum { WIDTH = 64, MOST_ROWS = ROW_ALIGN };
static const size_t far_bytes = 8 * GIB, all_bytes = 9 * GIB;

static Gpu gpu;
static Error error;
static void *large;

static void open_gpu(void) {
    gpu = gpu_open();
    large = gpu.backend->alloc(gpu.device, all_bytes, &error);
    assert_ok(large, error);
}

static void close_gpu(void) {
    gpu.backend->release(gpu.device, large, all_bytes);
    gpu_close(&gpu);
}

static void read_back(void *host, const void *from, size_t bytes) {
    assert_ok(gpu.backend->download(gpu.device, host, from, bytes, &error) &&
                  gpu.backend->finish(gpu.device, &error),
              error);
}

/* Every query sees one cached token, so its result is that token's value. */
START_TEST(attention_reads_a_far_slot) {
    Dtype dtype = _i % 2 ? DTYPE_F16 : DTYPE_F32;
    bool is_long = _i / 2;
    float token[2 * WIDTH] = {0}, results[MOST_ROWS * WIDTH] = {0};
    for (int i = 0; i < WIDTH; i++)
        value_store(dtype, token, WIDTH + i, (float)i + 1);
    int32_t slot = (int32_t)(far_bytes / dtype_bytes(dtype) / COUNT_OF(token));
    Span span = {.rows = is_long ? MOST_ROWS : 1, .past = 1};
    ScatterOp scatter = {dtype,
                         1,
                         2 * WIDTH,
                         gpu_copy_of(&gpu, token, sizeof token),
                         gpu_copy_of(&gpu, &slot, sizeof slot),
                         large};
    AttentionOp op = {dtype,
                      span.rows,
                      .heads = 1,
                      .head_size = WIDTH,
                      .kv_heads = 1,
                      .scale = 1,
                      .queries = gpu_copy_of(&gpu, NULL, sizeof results),
                      .stride = WIDTH,
                      .cache = large,
                      .spans = gpu_copy_of(&gpu, &span, sizeof span),
                      .short_spans = !is_long,
                      .long_spans = is_long,
                      .longest_span_rows = span.rows,
                      .words = scatter.slots,
                      .output = gpu_copy_of(&gpu, NULL, sizeof results)};
    assert_ok(gpu.backend->scatter(gpu.device, &scatter, &error) &&
                  gpu.backend->attention(gpu.device, &op, &error),
              error);
    read_back(results, op.output, sizeof results);
    read_back(token, (char *)large + far_bytes, sizeof token);
    for (int i = 0; i < span.rows * WIDTH; i++) {
        ck_assert_float_eq(value_load(dtype, results, i), i % WIDTH + 1);
        ck_assert_float_eq(value_load(dtype, token, WIDTH + i % WIDTH), i % WIDTH + 1);
    }
}
END_TEST

/* Its last block of rows starts at far_bytes, and each of their values is 1. */
static Matrix load_far_rows(Dtype dtype) {
    static float ones[MATRIX_BLOCK_OUTPUTS * WIDTH];
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    int first = (int)(far_bytes / dtype_bytes(dtype) / WIDTH);
    Matrix matrix = {large, dtype, first + MATRIX_BLOCK_OUTPUTS, WIDTH};
    assert_ok(
        gpu.backend->load_matrix(gpu.device, &matrix, first, MATRIX_BLOCK_OUTPUTS, ones, &error),
        error);
    return matrix;
}

START_TEST(a_far_row_is_loaded_and_gathered) {
    static const Dtype dtypes[] = {DTYPE_F32, DTYPE_F16, DTYPE_INT8};
    Matrix table = load_far_rows(dtypes[_i]);
    int32_t last = table.outputs - 1;
    float row[WIDTH];
    GatherOp op = {1, table, gpu_copy_of(&gpu, &last, sizeof last), .scale = 1,
                   .output = gpu_copy_of(&gpu, NULL, sizeof row)};
    assert_ok(gpu.backend->train->gather(gpu.device, &op, &error), error);
    read_back(row, op.output, sizeof row);
    for (int i = 0; i < WIDTH; i++)
        ck_assert_float_eq_tol(row[i], 1, 1e-5);
    read_back(row, (char *)large + far_bytes, sizeof row);
    /* The rotation gathers a constant row in its first value. */
    ck_assert(table.dtype == DTYPE_INT8 ? *(int8_t *)row == INT8_LEVELS
                                        : value_load(table.dtype, row, 0) == 1);
}
END_TEST

START_TEST(a_far_row_gets_its_gradient) {
    Matrix gradient = load_far_rows(DTYPE_F32);
    int32_t first = gradient.outputs - MATRIX_BLOCK_OUTPUTS;
    float rows[MATRIX_BLOCK_OUTPUTS][WIDTH] = {{5}};
    GatherGradientOp op = {
        1, gpu_copy_of(&gpu, NULL, sizeof first), gpu_copy_of(&gpu, &first, sizeof first),
        1, gpu_copy_of(&gpu, rows, sizeof rows),  gradient};
    const TrainKernels *train = gpu.backend->train;
    assert_ok(
        train->gather_gradient(gpu.device, &op, &error) &&
            train->read_matrix(gpu.device, &gradient, first, MATRIX_BLOCK_OUTPUTS, rows[0], &error),
        error);
    ck_assert_float_eq(rows[0][0], 6);
    ck_assert_float_eq(rows[1][0], 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("far-offsets");
    TCase *tests = test_add_case(suite, "far");
    tcase_add_checked_fixture(tests, open_gpu, close_gpu);
    tcase_add_loop_test(tests, attention_reads_a_far_slot, 0, 4);
    tcase_add_loop_test(tests, a_far_row_is_loaded_and_gathered, 0, 3);
    tcase_add_test(tests, a_far_row_gets_its_gradient);
    return suite;
}
