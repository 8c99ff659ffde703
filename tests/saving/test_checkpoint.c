/* Training checkpoints: what comes back, and what is refused. */
#include <signal.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "tests/saving/run.h"

#define SAVED "out/" RUN_CHECKPOINT_FILE

static Error error;

static json_t *state_of(int step) {
    return json_pack("{s:i, s:[f,f]}", "step", step, "losses", 1.0 / 3, 1e-300);
}

static bool save(Run *run, int step) {
    json_auto_t *state = state_of(step);
    run_scramble(run, step);
    return saving_write_checkpoint(&run->saving, state, &error);
}

static void save_new(const char *model, int rank, int step) {
    Run *run = run_open(fixture_path(model), rank, "out");
    assert_ok(save(run, step), error);
    run_close(run);
}

static bool restore(const char *model, int rank, int step) {
    Run *run = run_open(fixture_path(model), rank, "out");
    SavedCheckpoint *saved;
    bool ok = saved_checkpoint_open(run->saving.folder, &saved, &error) &&
              saved_checkpoint_restore(saved, &run->saving, &error);
    if (ok) {
        json_auto_t *state = state_of(step);
        ck_assert(json_equal(saved_checkpoint_state(saved), state));
        Run *expected = run_open(fixture_path(model), rank, NULL);
        run_scramble(expected, step);
        run_assert_equal(run, expected, SLOT_VALUE);
        run_assert_equal(run, expected, SLOT_MEAN);
        run_assert_equal(run, expected, SLOT_VARIANCE);
        run_close(expected);
    }
    saved_checkpoint_close(saved);
    run_close(run);
    return ok;
}

START_TEST(everything_comes_back_exactly) {
    const char *model = (const char *[]){"gpt2", "madlad", "qwen2", "bart"}[_i / 2];
    int rank = _i % 2 * 3;
    save_new(model, rank, 1);
    save_new(model, rank, 2);
    assert_ok(restore(model, rank, 2), error);
}
END_TEST

START_TEST(a_new_folder_has_none) {
    RunFolder *folder = run_folder_open("out", &(Reporter){0}, &error);
    SavedCheckpoint *saved;
    assert_ok(folder && saved_checkpoint_open(folder, &saved, &error), error);
    ck_assert_ptr_null(saved);
    run_folder_close(folder);
}
END_TEST

/* The file is what save_new("gpt2", 1, 7) wrote in version 1. It must never be made again. */
START_TEST(version_1_still_opens) {
    size_t size_bytes;
    AUTO_FREE char *bytes = scratch_read(VERSION_1, &size_bytes);
    scratch_write(SAVED, bytes, size_bytes);
    assert_ok(restore("gpt2", 1, 7), error);
}
END_TEST

/* Checkpoints hold it. It is the sum of the checksums of the fixture's two tables and its vectors.
 */
START_TEST(the_digest_of_frozen_weights_stays) {
    Run *run = run_open(fixture_path("gpt2"), 1, NULL);
    ck_assert_pstr_eq(json_string_value(json_object_get(run->saving.footing, "frozen")),
                      "f16b66612937d76c");
    run_close(run);
}
END_TEST

static bool opens(const char *bytes, size_t size_bytes) {
    scratch_write(SAVED, bytes, size_bytes);
    RunFolder *folder = run_folder_open("out", &(Reporter){0}, &error);
    assert_ok(folder, error);
    SavedCheckpoint *saved;
    bool ok = saved_checkpoint_open(folder, &saved, &error);
    saved_checkpoint_close(saved);
    run_folder_close(folder);
    return ok;
}

START_TEST(damage_and_later_versions_are_refused) {
    size_t size_bytes;
    AUTO_FREE char *bytes = scratch_read(VERSION_1, &size_bytes);
    for (size_t step = 0; step <= 100; step++) {
        size_t at = (size_bytes - 1) * step / 100;
        assert_fails(opens(bytes, at), error, STATUS_INVALID, "damaged");
        bytes[at] ^= 1;
        assert_fails(opens(bytes, size_bytes), error, STATUS_INVALID, "damaged");
        bytes[at] ^= 1;
    }
    char *step = memmem(bytes, size_bytes, "\"step\":7", 8);
    step[7] = '8';
    assert_fails(opens(bytes, size_bytes), error, STATUS_INVALID, "do not match its checksum");
    step[7] = '7';
    assert_ok(opens(bytes, size_bytes), error);
    char *version = memmem(bytes, size_bytes, "\"version\":1", 11);
    version[10] = '9';
    assert_fails(opens(bytes, size_bytes), error, STATUS_INVALID, "has version 9");
}
END_TEST

START_TEST(another_model_or_method_is_refused) {
    save_new("nllb", 2, 1);
    assert_fails(restore("nllb", 4, 1), error, STATUS_INVALID, "are 2 and 3, but this run's are 4");
    assert_fails(restore("m2m100", 2, 1), error, STATUS_INVALID, "trained on other weights");
    save_new("gpt2", 0, 1);
    assert_fails(restore("t5", 0, 1), error, STATUS_INVALID, "of another model");
}
END_TEST

START_TEST(a_full_disk_leaves_the_last_one_whole) {
    Run *run = run_open(fixture_path("gpt2"), 4, "out");
    assert_ok(save(run, 1) && saving_write_result(&run->saving, &error), error);
    size_t size_bytes, later_bytes;
    AUTO_FREE char *adapter = scratch_read("out/adapter_model.safetensors", &size_bytes);
    struct rlimit usual;
    ck_assert(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &usual) == 0);
    /* Check writes to a file at each assertion, so there is none while the limit holds. */
    json_auto_t *state = state_of(2);
    run_scramble(run, 2);
    Error of_result;
    int refused = setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_bytes - 4, usual.rlim_max});
    bool saved = saving_write_checkpoint(&run->saving, state, &error);
    bool exported = saving_write_result(&run->saving, &of_result);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &usual) | refused, 0);
    assert_fails(saved, error, STATUS_FAILED, "File too large");
    assert_fails(exported, of_result, STATUS_FAILED, "File too large");
    ck_assert(!scratch_exists("out/.layerspan/partial/" RUN_CHECKPOINT_FILE));
    run_close(run);
    AUTO_FREE char *later = scratch_read("out/adapter_model.safetensors", &later_bytes);
    ck_assert(later_bytes == size_bytes && memcmp(adapter, later, size_bytes) == 0);
    assert_ok(restore("gpt2", 4, 1), error);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("checkpoint");
    TCase *tests = test_add_case(suite, "checkpoint");
    tcase_add_checked_fixture(tests, scratch_enter, scratch_leave);
    tcase_add_loop_test(tests, everything_comes_back_exactly, 0, 8);
    tcase_add_test(tests, a_new_folder_has_none);
    tcase_add_test(tests, version_1_still_opens);
    tcase_add_test(tests, the_digest_of_frozen_weights_stays);
    tcase_add_test(tests, damage_and_later_versions_are_refused);
    tcase_add_test(tests, another_model_or_method_is_refused);
    tcase_add_test(tests, a_full_disk_leaves_the_last_one_whole);
    return suite;
}
