/* A file arrives whole and checked, whatever the network and the disk do. */
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/hub/mock_hub.h"

#define BLOB CACHED "/blobs/" WEIGHTS_ETAG
#define PARTIAL BLOB ".incomplete"
#define LOCK "home/hub/.locks/models--owner--name/" WEIGHTS_ETAG ".lock"
#define SNAPSHOT CACHED "/snapshots/" COMMIT "/" WEIGHTS

static Error error;

static void assert_downloads(void) {
    assert_ok(mock_find(WEIGHTS, NULL, &error), error);
    mock_assert_weights(SNAPSHOT);
    ck_assert(!scratch_exists(PARTIAL));
}

static void assert_download_fails(const char *message) {
    assert_fails(mock_find(WEIGHTS, NULL, &error), error, STATUS_FAILED, message);
    ck_assert_ptr_nonnull(strstr(error.message, WEIGHTS));
    ck_assert(!scratch_exists(BLOB) && !scratch_exists(SNAPSHOT));
}

typedef struct {
    uint64_t done_bytes;
    int calls;
} Progress;

static void record_progress(void *user, const char *task, uint64_t done_bytes,
                            uint64_t total_bytes) {
    Progress *progress = user;
    ck_assert_ptr_nonnull(strstr(task, WEIGHTS));
    ck_assert_uint_eq(total_bytes, WEIGHTS_BYTES);
    ck_assert_uint_gt(done_bytes, progress->done_bytes);
    *progress = (Progress){done_bytes, progress->calls + 1};
}

START_TEST(progress_rises_to_the_total) {
    Progress progress = {0};
    Repository *repository =
        repository_open(MODEL, &(Reporter){record_progress, &progress}, &error);
    char *path = NULL;
    assert_ok(repository && repository_find(repository, WEIGHTS, &path, &error), error);
    mock_assert_weights(path);
    ck_assert_uint_eq(progress.done_bytes, WEIGHTS_BYTES);
    ck_assert_int_ge(progress.calls, 2);
    free(path);
    repository_close(repository);
}
END_TEST

START_TEST(the_token_stays_with_the_hub) {
    setenv("HF_TOKEN", "secret", true);
    mock.storage_on_twin = _i;
    mock.cut_after_bytes = WEIGHTS_BYTES / 2;
    assert_downloads();
    ck_assert_str_eq(mock.token, "Bearer secret");
    ck_assert_int_eq(mock.storage_tokens, 0);
    ck_assert_int_eq(mock.storage_heads, 0);
}
END_TEST

START_TEST(cuts_are_resumed) {
    mock.cut_after_bytes = 333333;
    assert_downloads();
    ck_assert_int_eq(mock.storage_bytes, WEIGHTS_BYTES);
}
END_TEST

START_TEST(a_later_run_resumes) {
    mock.cut_after_bytes = 1234567;
    mock.storage_requests = 1;
    assert_download_fails("HTTP status 503");
    mock.storage_requests = 2;
    assert_downloads();
    ck_assert_int_eq(mock.storage_bytes, WEIGHTS_BYTES);
}
END_TEST

START_TEST(a_server_without_ranges_starts_over) {
    mock.ignores_range = true;
    mock.cut_after_bytes = 1000;
    assert_download_fails("cannot download");
    mock.cut_after_bytes = 0;
    assert_downloads();
}
END_TEST

START_TEST(a_wrong_partial_file_is_replaced) {
    static const size_t SIZES[] = {1000, WEIGHTS_BYTES, WEIGHTS_BYTES + 1};
    static const char ZEROS[WEIGHTS_BYTES + 1];
    scratch_write(PARTIAL, ZEROS, SIZES[_i]);
    assert_downloads();
}
END_TEST

START_TEST(a_wrong_checksum_leaves_nothing) {
    mock.corrupts = true;
    assert_download_fails("does not match its checksum");
    ck_assert(!scratch_exists(PARTIAL));
    mock.corrupts = false;
    mock.weights_etag = CONFIG_ETAG;
    assert_download_fails("does not match its checksum");
}
END_TEST

START_TEST(a_wrong_size_is_refused) {
    mock.weights_size = "1000";
    assert_download_fails("more than the 1000 bytes");
    mock.weights_size = "3000001";
    mock.ignores_range = true;
    assert_download_fails("only 3000000 of the 3000001 bytes");
}
END_TEST

#define WORDS "0123456789abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqr"

START_TEST(an_answer_without_end_is_cut_off) {
    static const char *const CASES[][3] = {
        {"HTTP/1.1 200 OK\r\n\r\n", WORDS, "more than the 3000000 bytes"},
        {"HTTP/1.1 200 OK\r\n", "X-More: " WORDS "\r\n", "over 256 KiB of headers"},
        {"", "HTTP/1.1 100 Continue\r\n\r\n", "over 256 KiB of headers"},
        {"HTTP/1.1 302 Found\r\nLocation: /\r\nTransfer-Encoding: chunked\r\n\r\n",
         "40\r\n" WORDS "\r\n", "in a redirect"},
        {"HTTP/1.1 302 Found\r\nLocation: /\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
         NULL, "(10) redirects"},
        {"HTTP/1.1 200 OK\r\n\r\n", NULL, "too slow"},
    };
    if (strstr(CASES[_i][2], "slow"))
        setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1", true);
    mock.storage_opening = CASES[_i][0];
    mock.storage_refrain = CASES[_i][1];
    assert_download_fails(CASES[_i][2]);
    mock.storage_opening = NULL;
    unsetenv("HF_HUB_DOWNLOAD_TIMEOUT");
    assert_downloads();
}
END_TEST

START_TEST(too_little_room_is_found_before_the_download) {
    mock.weights_size = "4000000000000000000";
    assert_download_fails("free; make room");
    ck_assert_int_eq(mock.storage_bytes, 0);
}
END_TEST

START_TEST(a_failed_write_is_reported_and_resumed) {
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    signal(SIGXFSZ, SIG_IGN);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, limit.rlim_max}), 0);
    assert_download_fails("cannot write " PARTIAL);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_downloads();
    ck_assert_int_eq(mock.storage_bytes, 2 * WEIGHTS_BYTES - MIB);
}
END_TEST

START_TEST(a_lost_or_cut_blob_is_fetched_again) {
    assert_downloads();
    ck_assert_int_eq(unlink(BLOB), 0);
    assert_downloads();
    ck_assert_int_eq(truncate(BLOB, 10), 0);
    ck_assert_int_eq(unlink(SNAPSHOT), 0);
    assert_downloads();
}
END_TEST

static void *find_weights(void *own_error) {
    return mock_find(WEIGHTS, NULL, own_error) ? NULL : own_error;
}

START_TEST(rivals_download_once) {
    setenv("HF_HUB_DISABLE_SYMLINKS", _i ? "1" : "0", true);
    assert_ok(mock_find("config.json", NULL, &error), error); /* libcurl starts up on one thread */
    mock.cut_after_bytes = 100000;
    pthread_t threads[3];
    Error errors[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, find_weights, &errors[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        assert_ok(!failure, errors[i]);
    }
    mock_assert_weights(SNAPSHOT);
    ck_assert_int_eq(mock.storage_bytes, WEIGHTS_BYTES);
    ck_assert_int_eq(scratch_exists(BLOB), !_i);
}
END_TEST

static void let_a_rival_in(void *done, const char *task, uint64_t done_bytes,
                           uint64_t total_bytes) {
    (void)task, (void)done_bytes, (void)total_bytes;
    if ((*(int *)done)++)
        return;
    ck_assert_int_eq(unlink(LOCK), 0);
    assert_downloads();
}

/* As on a file system that grants a lock to all who ask. */
START_TEST(a_rival_that_passes_the_lock_damages_nothing) {
    mock.cut_after_bytes = 30000; /* so that storage is free for the rival */
    Repository *repository = repository_open(MODEL, &(Reporter){let_a_rival_in, &(int){0}}, &error);
    AUTO_FREE char *path = NULL;
    assert_ok(repository && repository_find(repository, WEIGHTS, &path, &error), error);
    ck_assert_int_gt(mock.storage_bytes, WEIGHTS_BYTES);
    mock_assert_weights(SNAPSHOT);
    repository_close(repository);
}
END_TEST

START_TEST(a_snapshot_without_links_leaves_older_ones_whole) {
    assert_downloads();
    setenv("HF_HUB_DISABLE_SYMLINKS", "1", true);
    mock.main_commit = NEXT_COMMIT;
    assert_downloads();
    mock_assert_weights(CACHED "/snapshots/" NEXT_COMMIT "/" WEIGHTS);
    ck_assert_int_eq(mock.storage_bytes, WEIGHTS_BYTES);
}
END_TEST

static void release_on_wait(void *lock, const char *task, uint64_t done_bytes,
                            uint64_t total_bytes) {
    if (strstr(task, "waiting") && done_bytes < total_bytes) {
        ck_assert_int_eq(mock.storage_bytes, 0);
        ck_assert_int_eq(close(*(int *)lock), 0);
        *(int *)lock = -1;
    }
}

START_TEST(a_wait_for_the_lock_is_reported) {
    scratch_write_text(LOCK, "");
    int lock = open(LOCK, O_RDWR);
    ck_assert_int_eq(flock(lock, LOCK_EX), 0);
    Repository *repository = repository_open(MODEL, &(Reporter){release_on_wait, &lock}, &error);
    AUTO_FREE char *path = NULL;
    assert_ok(repository && repository_find(repository, WEIGHTS, &path, &error), error);
    ck_assert_int_eq(lock, -1);
    repository_close(repository);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("download");
    TCase *tests = test_add_case(suite, "download");
    tcase_add_checked_fixture(tests, mock_start, mock_stop);
    tcase_add_test(tests, progress_rises_to_the_total);
    tcase_add_loop_test(tests, the_token_stays_with_the_hub, 0, 2);
    tcase_add_test(tests, cuts_are_resumed);
    tcase_add_test(tests, a_later_run_resumes);
    tcase_add_test(tests, a_server_without_ranges_starts_over);
    tcase_add_loop_test(tests, a_wrong_partial_file_is_replaced, 0, 3);
    tcase_add_test(tests, a_wrong_checksum_leaves_nothing);
    tcase_add_test(tests, a_wrong_size_is_refused);
    tcase_add_loop_test(tests, an_answer_without_end_is_cut_off, 0, 6);
    tcase_add_test(tests, too_little_room_is_found_before_the_download);
    tcase_add_test(tests, a_failed_write_is_reported_and_resumed);
    tcase_add_test(tests, a_lost_or_cut_blob_is_fetched_again);
    tcase_add_loop_test(tests, rivals_download_once, 0, 2);
    tcase_add_test(tests, a_rival_that_passes_the_lock_damages_nothing);
    tcase_add_test(tests, a_snapshot_without_links_leaves_older_ones_whole);
    tcase_add_test(tests, a_wait_for_the_lock_is_reported);
    return suite;
}
