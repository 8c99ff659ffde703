/* The output folder never loses what is not its own. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/train/run_folder.h"
#include "tests/hub/scratch.h"

static Error error;
static int notes;

static void count_note(void *user, const char *text) {
    (void)user;
    notes += strstr(text, ".kept-") != NULL;
}

static RunFolder *open_folder(const char *path) {
    return run_folder_open(path, &(Reporter){.note = count_note}, &error);
}

static void write_text(const char *name, const char *text) {
    RunFolder *folder = open_folder("out");
    assert_ok(folder && run_folder_write(folder, name, text, strlen(text), &error), error);
    run_folder_close(folder);
}

static void assert_text(const char *path, const char *expected) {
    AUTO_FREE char *text = scratch_read(path, NULL);
    ck_assert_str_eq(text, expected);
}

START_TEST(other_folders_are_refused_and_left_alone) {
    scratch_write_text("full/.hidden", "mine");
    assert_fails(open_folder("full"), error, STATUS_INVALID, "folder full: is not empty");
    ck_assert(!scratch_exists("full/.layerspan"));
    assert_fails(open_folder("full/.hidden"), error, STATUS_INVALID, "Not a directory");
    assert_fails(open_folder("full/.hidden/out"), error, STATUS_INVALID, "Not a directory");
    assert_fails(open_folder(""), error, STATUS_INVALID, "needs a name");
    ck_assert_int_eq(mkdir("locked", 0555), 0);
    if (geteuid() != 0)
        assert_fails(open_folder("locked"), error, STATUS_INVALID, "cannot be written");
}
END_TEST

START_TEST(one_run_at_a_time_and_nothing_left_behind) {
    ck_assert_int_eq(mkdir("empty", 0777), 0);
    const char *path = _i ? "empty" : "new/out";
    RunFolder *folder = open_folder(path);
    assert_ok(folder, error);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_fails(open_folder(path), error, STATUS_INVALID, "another run is using it");
    run_folder_close(folder);
    ck_assert(!scratch_exists("new/out"));
    ck_assert_int_eq(rmdir("empty"), 0);
}
END_TEST

START_TEST(a_result_without_a_checkpoint_is_final) {
    write_text("config.json", "{}");
    assert_fails(open_folder("out"), error, STATUS_INVALID, "holds a finished model");
    scratch_write_text("out/" RUN_CHECKPOINT_FILE, "any");
    write_text("config.json", "{ }");
    assert_text("out/config.json", "{ }");
    ck_assert_int_eq(notes, 0);
}
END_TEST

START_TEST(the_users_files_are_kept) {
    write_text("plot", "");
    write_text("plot", "first");
    write_text("plot", "second");
    ck_assert_int_eq(notes, 0);
    scratch_write_text("out/plot", "edited");
    write_text("plot", "third");
    scratch_write_text("elsewhere", "linked");
    ck_assert_int_eq(unlink("out/plot") | symlink("../elsewhere", "out/plot"), 0);
    write_text("plot", "fourth");
    assert_text("out/plot", "fourth");
    assert_text("out/plot.kept-1", "edited");
    assert_text("out/plot.kept-2", "linked");
    assert_text("elsewhere", "linked");
    ck_assert_int_eq(notes, 2);
}
END_TEST

START_TEST(only_its_own_superseded_files_are_removed) {
    write_text("part-1", "old");
    write_text("part-2", "old");
    scratch_write_text("out/part-2", "edited");
    scratch_write_text("out/part-3", "mine");
    RunFolder *folder = open_folder("out");
    assert_ok(folder && run_folder_stage_bytes(folder, "part-4", "new", 3, &error), error);
    ck_assert(!scratch_exists("out/part-4"));
    assert_ok(run_folder_publish(folder, "part-*", &error), error);
    run_folder_close(folder);
    ck_assert(!scratch_exists("out/part-1"));
    assert_text("out/part-2", "edited");
    assert_text("out/part-3", "mine");
    assert_text("out/part-4", "new");
}
END_TEST

START_TEST(half_written_files_are_cleared_but_not_through_links) {
    scratch_write_text("out/.layerspan/partial/plot", "half");
    RunFolder *folder = open_folder("out");
    assert_ok(folder, error);
    ck_assert(!scratch_exists("out/.layerspan/partial/plot"));
    run_folder_close(folder);
    scratch_write_text("mine/file", "mine");
    ck_assert_int_eq(
        mkdir("out/.layerspan", 0777) | symlink("../../mine", "out/.layerspan/partial"), 0);
    assert_fails(open_folder("out"), error, STATUS_INVALID, "cannot be written");
    assert_text("mine/file", "mine");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("run folder");
    TCase *tests = test_add_case(suite, "run folder");
    tcase_add_checked_fixture(tests, scratch_enter, scratch_leave);
    tcase_add_test(tests, other_folders_are_refused_and_left_alone);
    tcase_add_loop_test(tests, one_run_at_a_time_and_nothing_left_behind, 0, 2);
    tcase_add_test(tests, a_result_without_a_checkpoint_is_final);
    tcase_add_test(tests, the_users_files_are_kept);
    tcase_add_test(tests, only_its_own_superseded_files_are_removed);
    tcase_add_test(tests, half_written_files_are_cleared_but_not_through_links);
    return suite;
}
