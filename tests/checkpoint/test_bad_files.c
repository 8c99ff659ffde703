/* Wrong, damaged and hostile files get one message that names them, and nothing worse. */
#include <unistd.h>

#include "base/memory.h"
#include "base/random.h"
#include "tests/checkpoint/builder.h"

static Error error;
static const char *const GOOD_FILES[] = {DATA "/safetensors/" SAFETENSORS, DATA "/zip/" TORCH,
                                         DATA "/legacy/" TORCH};

static void assert_refused(const char *file, const char *message) {
    assert_fails(open_folder(".", &error), error, STATUS_INVALID, message);
    ck_assert_msg(strstr(error.message, file), "\"%s\" lacks %s", error.message, file);
}

START_TEST(what_is_not_weights) {
    const char *file = _i ? SAFETENSORS : TORCH;
    assert_refused(file, "has no weights");
    scratch_write_text(file, "");
    assert_refused(file, "is empty");
    scratch_write_text(file, "version https://git-lfs.github.com/spec/v1\nsize 548105171\n");
    assert_refused(file, "git lfs pull");
    scratch_write_text(file, "<!DOCTYPE html><title>Sign in</title>");
    assert_refused(file, _i ? "not a safetensors file" : "not a PyTorch file");
}
END_TEST

START_TEST(every_cut_is_noticed) {
    size_t size_bytes;
    char *bytes = scratch_read(GOOD_FILES[_i], &size_bytes);
    const char *file = basename(GOOD_FILES[_i]);
    scratch_write(file, bytes, size_bytes);
    free(bytes);
    while (--size_bytes > 0) {
        ck_assert_int_eq(truncate(file, size_bytes), 0);
        assert_refused(file, size_bytes > 32 ? "cut short" : "");
    }
}
END_TEST

static void assert_matrices_read(const Checkpoint *checkpoint) {
    float rows[256];
    for (size_t i = 0; i < checkpoint_count(checkpoint); i++) {
        const Tensor *tensor = checkpoint_tensors(checkpoint) + i;
        if (tensor->type != STORED_OTHER && tensor->rank == 2 && tensor->shape[0] <= 16 &&
            tensor->shape[1] <= 16)
            assert_ok(
                checkpoint_read_rows(checkpoint, tensor, false, 0, tensor->shape[0], rows, &error),
                error);
    }
}

/* Damage to the numbers themselves cannot be seen, but whatever opens must be readable. */
START_TEST(random_damage_is_refused_or_harmless) {
    enum { TRIALS = 3000 };
    size_t size_bytes;
    char *bytes = scratch_read(GOOD_FILES[_i], &size_bytes);
    const char *file = basename(GOOD_FILES[_i]);
    int refused = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t random = random_bits(_i, trial);
        char *byte = bytes + (random >> 16) % size_bytes, original = *byte;
        *byte = (char)(trial % 2 ? (int)(random & 0xff) : original ^ (1 << random % 8));
        scratch_write(file, bytes, size_bytes);
        *byte = original;
        Checkpoint *checkpoint = open_folder(".", &error);
        if (checkpoint)
            assert_matrices_read(checkpoint);
        else
            assert_ok(error.status == STATUS_INVALID && strstr(error.message, file), error);
        refused += !checkpoint;
        checkpoint_close(checkpoint);
    }
    free(bytes);
    ck_assert_int_gt(refused, TRIALS / 10);
    ck_assert_int_lt(refused, TRIALS * 9 / 10);
}
END_TEST

#define ENTRY(name, shape, offsets)                                                                \
    "\"" name "\": {\"dtype\": \"F32\", \"shape\": " shape ", \"data_offsets\": " offsets "}"

START_TEST(wrong_safetensors_headers) {
    static const char *const CASES[][2] = {
        {"[]", "not a JSON object"},
        {"{" ENTRY("a", "[4]", "[0, 16]") ", " ENTRY("a", "[4]", "[0, 16]") "}", "duplicate"},
        {"{" ENTRY("a", "[4]", "[0, 16]") ", " ENTRY("b", "[4]", "[0, 16]") "}", "do not add up"},
        {"{" ENTRY("a", "[2]", "[0, 8]") "}", "do not add up"},
        {"{" ENTRY("a", "[5]", "[0, 16]") "}", "does not match its 16 bytes"},
        {"{" ENTRY("a", "[4611686018427387908]", "[0, 16]") "}", "does not match its 16 bytes"},
        {"{" ENTRY("a", "[4294967296, 4294967296]", "[0, 0]") "}", "product"},
        {"{" ENTRY("a", "[-2, -2]", "[0, 16]") "}", "its shape must"},
        {"{" ENTRY("a", "[1, 1, 1, 1, 1, 1, 1, 1, 4]", "[0, 16]") "}", "at most 8"},
        {"{" ENTRY("a", "[4]", "[-16, 0]") "}", "data_offsets"},
        {"{" ENTRY("a", "[4]", "[9223372036854775791, 9223372036854775807]") "}", "cut short"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        write_safetensors(SAFETENSORS, CASES[i][0], 16);
        assert_refused(SAFETENSORS, CASES[i][1]);
    }
    write_safetensors(SAFETENSORS, "{}", 0);
    assert_refused(SAFETENSORS, "holds no tensors");
}
END_TEST

START_TEST(wrong_indexes) {
    static const char *const CASES[][2] = {
        {"{}", "weight_map is missing"},
        {"{\"a\": \"../one\"}", "plain file name"},
        {"{\"a\": \"/one\"}", "plain file name"},
        {"{\"a\": 1}", "plain file name"},
        {"{\"a\": \"one\", \"b\": \"gone\"}", "lists gone, which is missing"},
        {"{\"a\": \"one\", \"b\": \"one\"}", "one lacks the listed tensor b"},
        {"{\"a\": \"one\", \"b\": \"two\"}", "tensor a is also in"},
    };
    write_safetensors("one", "{" ENTRY("a", "[4]", "[0, 16]") "}", 16);
    write_safetensors("two", "{" ENTRY("a", "[4]", "[0, 16]") "}", 16);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_FREE char *index = memory_printf(&error, "{\"weight_map\": %s}", CASES[i][0]);
        scratch_write_text(SAFETENSORS ".index.json", index);
        assert_fails(open_folder(".", &error), error, STATUS_INVALID, CASES[i][1]);
    }
}
END_TEST

START_TEST(too_many_shards_are_refused_before_any_is_opened) {
    json_auto_t *map = json_object();
    for (int i = 0; i < 513; i++) {
        AUTO_FREE char *name = memory_printf(&error, "%d", i);
        json_object_set_new(map, name, json_string(name));
    }
    json_auto_t *index = json_pack("{sO}", "weight_map", map);
    ck_assert_int_eq(json_dump_file(index, SAFETENSORS ".index.json", 0), 0);
    assert_refused(SAFETENSORS, "lists 513 shards, and the limit is 512");
}
END_TEST

START_TEST(views_stay_inside_their_storage) {
    static const struct {
        ViewSpec view;
        const char *message;
    } CASES[] = {
        {{"a", "FloatStorage", "0", 4, 1, {2, 2}, {2, 1}}, "does not fit"},
        {{"a", "FloatStorage", "0", 4, 0, {2, 2}, {3, 1}}, "does not fit"},
        {{"a", "FloatStorage", "0", 4, 0, {5, 1}, {1LL << 62, 1}}, "does not fit"},
        {{"a", "FloatStorage", "0", 4, 0, {2, 2}, {INT64_MAX, INT64_MAX}}, "does not fit"},
        {{"a", "FloatStorage", "0", 4, 0, {1LL << 32, 1LL << 32}, {0, 0}}, "does not fit"},
        {{"a", "FloatStorage", "0", 4, 0, {1 << 15, 1 << 15}, {0, 0}}, "more values than its"},
        {{"a", "FloatStorage", "0", 4, 3, {2, 2}, {-2, -1}}, "shape and strides"},
        {{"a", "FloatStorage", "0", 4, -1, {1, 1}, {1, 1}}, "offset is not valid"},
        {{"a", "FloatStorage", "0", 4, 5, {1, 1}, {1, 1}}, "offset is not valid"},
        {{"a", "FloatStorage", "0", (1LL << 62) + 4, 0, {1, 1}, {1, 1}}, "is not valid"},
        {{"a", "DoubleStorage", "0", 4, 0, {2, 2}, {2, 1}}, "too small"},
        {{"a", "FloatStorage", "1", 4, 0, {2, 2}, {2, 1}}, "data/1 is missing"},
        {{"a", "ComplexFloatStorage", "0", 2, 0, {1, 1}, {1, 1}}, "asks for torch.Complex"},
    };
    const float storage[4] = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        write_views(&CASES[i].view, 1, storage, sizeof storage);
        assert_refused(TORCH, CASES[i].message);
    }
}
END_TEST

START_TEST(zips_that_torch_did_not_write) {
    write_zip(&(ZipEntry){"a/readme", "text", 4}, 1);
    assert_refused(TORCH, "no data.pkl");
    write_zip(&(ZipEntry){"a/data.pkl", "}.", 2, .method = 8}, 1);
    assert_refused(TORCH, "compressed");
    write_zip((ZipEntry[]){{"a/data.pkl", "}.", 2}, {"a/byteorder", "big", 3}}, 2);
    assert_refused(TORCH, "little-endian");
}
END_TEST

#define PICKLE(literal) literal, sizeof(literal) - 1

START_TEST(hostile_pickles) {
    static const struct {
        const char *unit; /* repeated, between a None and a STOP */
        size_t unit_bytes;
        int repeats;
        const char *message;
    } CASES[] = {
        {PICKLE("cos\nsystem\nU\x09touch ran\x85R"), 1, "asks for os.system"},
        {PICKLE("(U\x09touch ranios\nsystem\n"), 1, "an opcode that no state dict uses"},
        {PICKLE("U\2osU\6system\x93"), 1, "an opcode that no state dict uses"},
        {PICKLE("\x80\4"), 1, "protocol 4"},
        {PICKLE("c"), 1000, "does not end"},
        {PICKLE("X\xff\xff\xff\xff"), 1, "is over"},
        {PICKLE("r\xff\xff\xff\xff"), 1, "out of order"},
        {PICKLE("q\1h\0"), 1, "is unknown"},
        {PICKLE("("), 1000, "nested too deeply"},
        {PICKLE("\x85"), 500000, "does not hold a state dict"},
        {PICKLE("q\0h\0\x86"), 100000, "does not hold a state dict"},
        {PICKLE("N"), 2000000, "steps"},
        {PICKLE("}q\0U\4selfh\0s"), 1, "entry self: not a tensor"},
        {PICKLE("}NNs"), 1, "must be strings"},
        {PICKLE("}(Nu"), 1, "do not suit"},
        {PICKLE("Na"), 1, "do not suit"},
        {PICKLE("(\x85"), 1, "too few values"},
        {PICKLE("t"), 1, "a mark is missing"},
        {PICKLE(")R"), 1, "a call needs"},
        {PICKLE("Nb"), 1, "non-dict"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Bytes pickle = {0};
        put_literal(&pickle, "N");
        for (int repeat = 0; repeat < CASES[i].repeats; repeat++)
            put_bytes(&pickle, CASES[i].unit, CASES[i].unit_bytes);
        put_literal(&pickle, ".");
        write_zip(&(ZipEntry){"a/data.pkl", pickle.at, pickle.size}, 1);
        free(pickle.at);
        assert_refused(TORCH, CASES[i].message);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("bad files");
    TCase *tests = test_add_case(suite, "bad files");
    tcase_add_checked_fixture(tests, scratch_enter, scratch_leave);
    tcase_add_loop_test(tests, what_is_not_weights, 0, 2);
    tcase_add_loop_test(tests, every_cut_is_noticed, 0, COUNT_OF(GOOD_FILES));
    tcase_add_loop_test(tests, random_damage_is_refused_or_harmless, 0, COUNT_OF(GOOD_FILES));
    tcase_add_test(tests, wrong_safetensors_headers);
    tcase_add_test(tests, wrong_indexes);
    tcase_add_test(tests, too_many_shards_are_refused_before_any_is_opened);
    tcase_add_test(tests, views_stay_inside_their_storage);
    tcase_add_test(tests, zips_that_torch_did_not_write);
    tcase_add_test(tests, hostile_pickles);
    return suite;
}
