/* Good files give the right numbers. Those in data/ come from make_data.py. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>
#include <utime.h>

#include "base/memory.h"
#include "tests/checkpoint/builder.h"

static Error error;
static const char *const FOLDERS[] = {DATA "/zip", DATA "/legacy", DATA "/safetensors",
                                      DATA "/zip_shards", DATA "/safetensors_shards"};

/* Element (r, c) is origin + r * down + c * across. */
typedef struct {
    const char *name;
    StoredType type;
    int rank, height, width;
    float origin, down, across;
} Plane;

static void assert_rows(const Checkpoint *checkpoint, const Plane *plane, bool transposed,
                        int first, int count) {
    int width = transposed ? plane->height : plane->width;
    float *rows = memory_alloc(count * width, sizeof *rows, &error);
    ck_assert_ptr_nonnull(rows);
    assert_ok(checkpoint_read_rows(checkpoint, checkpoint_find(checkpoint, plane->name), transposed,
                                   first, count, rows, &error),
              error);
    for (int i = 0; i < count * width; i++) {
        int row = transposed ? i % width : first + i / width;
        int column = transposed ? first + i / width : i % width;
        float expected = plane->origin + row * plane->down + column * plane->across;
        if (rows[i] != expected)
            ck_abort_msg("%s[%d][%d] is %g, not %g", plane->name, row, column, rows[i], expected);
    }
    free(rows);
}

static void assert_plane(const Checkpoint *checkpoint, const Plane *plane) {
    const Tensor *tensor = checkpoint_find(checkpoint, plane->name);
    ck_assert_ptr_nonnull(tensor);
    ck_assert_int_eq(tensor->type, plane->type);
    ck_assert_int_eq(tensor->rank, plane->rank);
    ck_assert_int_eq(tensor->shape[plane->rank - 1], plane->width);
    ck_assert_int_eq(plane->rank == 2 ? tensor->shape[0] : 1, plane->height);
    for (int transposed = 0; transposed < 2; transposed++) {
        int height = transposed ? plane->width : plane->height;
        assert_rows(checkpoint, plane, transposed, 0, height);
        if (height > 1) {
            assert_rows(checkpoint, plane, transposed, 1, height - 1);
            assert_rows(checkpoint, plane, transposed, height - 1, 1);
        }
    }
}

START_TEST(every_format_holds_the_same_tensors) {
    static const Plane PLANES[] = {
        {"f32", STORED_F32, 2, 6, 8, -5, 2, 0.25f},
        {"f16", STORED_F16, 2, 5, 7, -5, 2, 0.25f},
        {"bf16", STORED_BF16, 2, 3, 8, -5, 2, 0.25f},
        {"f64", STORED_F64, 2, 4, 3, -5, 2, 0.25f},
        {"tied", STORED_F32, 2, 6, 8, -5, 2, 0.25f},
        {"window", STORED_F32, 2, 3, 5, -0.75f, 2, 0.25f},
        {"stepped", STORED_F32, 2, 3, 3, -3, 4, 0.75f},
        {"flipped", STORED_F32, 2, 8, 6, -5, 0.25f, 2},
        {"repeated", STORED_F32, 2, 4, 8, 1, 0, 0.25f},
        {"column", STORED_F32, 1, 1, 6, -3.75f, 0, 2},
        {"parameter", STORED_F32, 2, 2, 5, -5, 2, 0.25f},
        {"empty", STORED_F32, 2, 0, 4},
    };
    Checkpoint *checkpoint = open_folder(FOLDERS[_i], &error);
    assert_ok(checkpoint, error);
    for (size_t i = 0; i < COUNT_OF(PLANES); i++)
        assert_plane(checkpoint, &PLANES[i]);
    ck_assert_uint_eq(checkpoint_count(checkpoint), COUNT_OF(PLANES) + 3);
    ck_assert_int_eq(checkpoint_find(checkpoint, "mask")->rank, 4);
    ck_assert_int_eq(checkpoint_find(checkpoint, "counter")->type, STORED_OTHER);
    ck_assert_int_eq(checkpoint_find(checkpoint, "scalar")->rank, 0);
    ck_assert_ptr_null(checkpoint_find(checkpoint, "absent"));
    const Tensor *f32 = checkpoint_find(checkpoint, "f32");
    const Tensor *tied = checkpoint_find(checkpoint, "tied");
    ck_assert_int_eq(f32->file == tied->file && f32->offset_bytes == tied->offset_bytes,
                     !strstr(FOLDERS[_i] + strlen(DATA), "safetensors"));
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(impossible_reads_are_refused) {
    static const struct {
        const char *name, *message;
        int64_t first, count;
    } READS[] = {{"f32", "has 6 rows", 5, 2},
                 {"f32", "has 6 rows", -1, 1},
                 {"f32", "has 6 rows", 1, INT64_MAX},
                 {"counter", "its type must be", 0, 1},
                 {"scalar", "0 dimensions", 0, 1}};
    Checkpoint *checkpoint = open_folder(DATA "/zip", &error);
    assert_ok(checkpoint, error);
    for (size_t i = 0; i < COUNT_OF(READS); i++)
        assert_fails(checkpoint_read_rows(checkpoint, checkpoint_find(checkpoint, READS[i].name),
                                          false, READS[i].first, READS[i].count, NULL, &error),
                     error, STATUS_INVALID, READS[i].message);
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(files_are_preferred_as_in_transformers) {
    static const char *const RISING[] = {TORCH ".index.json", TORCH, SAFETENSORS ".index.json",
                                         SAFETENSORS};
    for (size_t i = 0; i < COUNT_OF(RISING); i++) {
        scratch_write_text(RISING[i], "wrong, so that the error names it");
        AUTO_FREE char *mention = memory_printf(&error, "./%s:", RISING[i]);
        assert_fails(open_folder(".", &error), error, STATUS_INVALID, mention);
    }
}
END_TEST

/* Sized to cross the reader's chunks and tiles, and to divide by neither. */
START_TEST(large_views_are_read_in_pieces) {
    enum { HEIGHT = 67, WIDTH = 9001, COUNT = HEIGHT * WIDTH };
    static float floats[COUNT];
    static double doubles[COUNT];
    for (int i = 0; i < COUNT; i++)
        doubles[i] = floats[i] = (float)i;
    const char *class = _i ? "DoubleStorage" : "FloatStorage";
    ViewSpec views[] = {{"whole", class, "0", COUNT, 0, {HEIGHT, WIDTH}, {WIDTH, 1}},
                        {"thirds", class, "0", COUNT, 5, {3, 50000}, {150001, 3}},
                        {"constant", class, "0", COUNT, 7, {2, 3}, {0, 0}}};
    write_views(views, COUNT_OF(views), _i ? (void *)doubles : floats,
                _i ? sizeof doubles : sizeof floats);
    Checkpoint *checkpoint = open_folder(".", &error);
    assert_ok(checkpoint, error);
    for (const ViewSpec *view = views; view < views + COUNT_OF(views); view++)
        assert_plane(checkpoint,
                     &(Plane){view->name, _i ? STORED_F64 : STORED_F32, 2, view->shape[0],
                              view->shape[1], view->offset, view->strides[0], view->strides[1]});
    checkpoint_close(checkpoint);
}
END_TEST

/* IEEE 754's definition, for a 16-bit type with that many fraction bits. */
static float value_of(int bits, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1, exponent = (bits >> fraction_bits) & top;
    double fraction = ldexp(bits & ((1 << fraction_bits) - 1), -fraction_bits);
    double magnitude = exponent == top ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexp(fraction, 1 - top / 2)
                                       : ldexp(1 + fraction, exponent - top / 2);
    return (float)(bits >> 15 ? -magnitude : magnitude);
}

START_TEST(every_half_converts_exactly) {
    enum { COUNT = 1 << 16 };
    static uint16_t halves[COUNT];
    static float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        halves[i] = i;
    const char *class = _i ? "BFloat16Storage" : "HalfStorage";
    write_views(&(ViewSpec){"all", class, "0", COUNT, 0, {1, COUNT}, {COUNT, 1}}, 1, halves,
                sizeof halves);
    Checkpoint *checkpoint = open_folder(".", &error);
    assert_ok(checkpoint && checkpoint_read_rows(checkpoint, checkpoint_tensors(checkpoint), false,
                                                 0, 1, values, &error),
              error);
    for (int i = 0; i < COUNT; i++) {
        float expected = value_of(i, _i ? 7 : 10);
        if (isnan(expected) ? !isnan(values[i])
                            : values[i] != expected || !signbit(values[i]) != !signbit(expected))
            ck_abort_msg("%#x gives %a, not %a", i, values[i], expected);
    }
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(entries_may_pass_4_gib) {
    const float first[] = {1, 2, 3, 4}, second[] = {5, 6, 7, 8};
    const int64_t skipped = 5 * GIB / sizeof(float);
    ViewSpec views[] = {{"long", "FloatStorage", "0", skipped + 4, skipped, {2, 2}, {2, 1}},
                        {"late", "FloatStorage", "1", 4, 0, {2, 2}, {2, 1}}};
    Bytes pickle = {0};
    put_state_dict(&pickle, views, COUNT_OF(views));
    ZipEntry entries[] = {{"a/data/0", first, sizeof first, 5 * GIB},
                          {"a/data/1", second, sizeof second},
                          {"a/data.pkl", pickle.at, pickle.size}};
    write_zip(entries, COUNT_OF(entries));
    free(pickle.at);
    Checkpoint *checkpoint = open_folder(".", &error);
    assert_ok(checkpoint, error);
    assert_plane(checkpoint, &(Plane){"long", STORED_F32, 2, 2, 2, 1, 2, 1});
    assert_plane(checkpoint, &(Plane){"late", STORED_F32, 2, 2, 2, 5, 2, 1});

    float row[2];
    ck_assert_int_eq(truncate(TORCH, 100), 0);
    assert_fails(
        checkpoint_read_rows(checkpoint, checkpoint_tensors(checkpoint), false, 0, 1, row, &error),
        error, STATUS_FAILED, "changed while in use");
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(a_file_may_be_replaced_but_not_rewritten) {
    const char *header = "{\"a\": {\"dtype\": \"F32\", \"shape\": [1], \"data_offsets\": [0, 4]}}";
    write_safetensors(SAFETENSORS, header, 4);
    ck_assert_int_eq(utime(SAFETENSORS, &(struct utimbuf){0}), 0); /* file times are coarse */
    Checkpoint *checkpoint = open_folder(".", &error);
    assert_ok(checkpoint, error);
    const Tensor *tensor = checkpoint_tensors(checkpoint);
    float value;

    ck_assert_int_eq(rename(SAFETENSORS, "old"), 0);
    write_safetensors(SAFETENSORS, header, 4);
    assert_ok(checkpoint_read_rows(checkpoint, tensor, false, 0, 1, &value, &error), error);
    FILE *old = fopen("old", "r+");
    ck_assert(old && fseek(old, -1, SEEK_END) == 0 && fputc(1, old) == 1 && fclose(old) == 0);
    assert_fails(checkpoint_read_rows(checkpoint, tensor, false, 0, 1, &value, &error), error,
                 STATUS_FAILED, "changed while in use");
    checkpoint_close(checkpoint);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("formats");
    TCase *tests = test_add_case(suite, "formats");
    tcase_add_checked_fixture(tests, scratch_enter, scratch_leave);
    tcase_add_loop_test(tests, every_format_holds_the_same_tensors, 0, COUNT_OF(FOLDERS));
    tcase_add_test(tests, impossible_reads_are_refused);
    tcase_add_test(tests, files_are_preferred_as_in_transformers);
    tcase_add_loop_test(tests, large_views_are_read_in_pieces, 0, 2);
    tcase_add_loop_test(tests, every_half_converts_exactly, 0, 2);
    tcase_add_test(tests, entries_may_pass_4_gib);
    tcase_add_test(tests, a_file_may_be_replaced_but_not_rewritten);
    return suite;
}
