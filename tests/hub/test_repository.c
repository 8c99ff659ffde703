/* Which model an argument names, and which commit and cache serve it. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/hub/settings.h"
#include "tests/hub/mock_hub.h"

static Error error;

static void assert_found_at(const char *file, const char *expected) {
    char *path = NULL;
    assert_ok(mock_find(file, &path, &error), error);
    ck_assert_pstr_eq(path, expected);
    free(path);
}

static void assert_text(const char *path, const char *expected) {
    char *text = scratch_read(path, NULL);
    ck_assert_str_eq(text, expected);
    free(text);
}

static void cache_config(void) {
    assert_found_at("config.json", CACHED "/snapshots/" COMMIT "/config.json");
}

START_TEST(a_folder_wins_over_the_hub) {
    scratch_write_text(MODEL "/config.json", "{}");
    assert_found_at("config.json", MODEL "/config.json");
    assert_found_at(WEIGHTS, NULL);
    ck_assert_int_eq(mock.requests, 0);
}
END_TEST

START_TEST(a_folder_refuses_what_is_not_a_file) {
    scratch_write_text(MODEL "/inner/file", "");
    ck_assert_int_eq(symlink("gone", MODEL "/link"), 0);
    ck_assert_int_eq(mkfifo(MODEL "/pipe", 0600), 0);
    assert_fails(mock_find("link", NULL, &error), error, STATUS_INVALID,
                 "link: a link to a missing");
    assert_fails(mock_find("pipe", NULL, &error), error, STATUS_INVALID, "not a regular file");
    assert_fails(mock_find("inner/file", NULL, &error), error, STATUS_INVALID, "plain file name");
    assert_fails(mock_find("..", NULL, &error), error, STATUS_INVALID, "plain file name");
}
END_TEST

START_TEST(a_missing_path_never_reaches_the_network) {
    static const char *const PATHS[] = {
        "",      "./gone", "../gone-too", "/gone/too", "~/gone",     "a/b/c",
        "gone/", "a b",    "owner--name", "a/b?c",     "models/typo"};
    scratch_write_text("models/real/config.json", "{}");
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        assert_fails(repository_open(PATHS[i], NULL, &error), error, STATUS_INVALID,
                     "no such folder");
    assert_fails(repository_open("models/real/config.json", NULL, &error), error, STATUS_INVALID,
                 "is a file");
    ck_assert_int_eq(mock.requests, 0);
}
END_TEST

START_TEST(the_cache_has_the_standard_layout) {
    cache_config();
    assert_found_at("absent.json", NULL);
    assert_text(CACHED "/refs/main", COMMIT);
    assert_text(CACHED "/blobs/" CONFIG_ETAG, CONFIG_TEXT);
    assert_text(CACHED "/.no_exist/" COMMIT "/absent.json", "");
    assert_text("home/hub/.locks/models--owner--name/" CONFIG_ETAG ".lock", "");
    char target[128] = "";
    ck_assert_int_gt(readlink(CACHED "/snapshots/" COMMIT "/config.json", target, sizeof target),
                     0);
    ck_assert_str_eq(target, "../../blobs/" CONFIG_ETAG);
}
END_TEST

START_TEST(a_cached_model_costs_one_request) {
    mock.bare_404 = _i;
    for (int run = 0; run < 2; run++) {
        mock.requests = 0;
        Repository *repository = repository_open(MODEL, NULL, &error);
        assert_ok(repository, error);
        const char *files[] = {"config.json", WEIGHTS, "empty.txt", "absent.json"};
        for (size_t i = 0; i < COUNT_OF(files); i++) {
            char *path;
            assert_ok(repository_find(repository, files[i], &path, &error), error);
            ck_assert_int_eq(path && access(path, R_OK) == 0, i < 3);
            free(path);
        }
        repository_close(repository);
    }
    ck_assert_int_eq(mock.requests, 1 + mock.bare_404);
    ck_assert_int_eq(scratch_exists(CACHED "/.no_exist"), !mock.bare_404);
}
END_TEST

START_TEST(a_bare_404_counts_only_while_the_hub_is_silent) {
    mock.bare_404 = true;
    cache_config();
    assert_found_at("absent.json", NULL);
    scratch_write_text(CACHED "/.not_served/" COMMIT "/empty.txt", "");
    assert_found_at("empty.txt", CACHED "/snapshots/" COMMIT "/empty.txt");
    mock_disconnect();
    assert_found_at("absent.json", NULL);
}
END_TEST

START_TEST(one_run_keeps_to_one_commit) {
    Repository *repository = repository_open(MODEL, NULL, &error);
    assert_ok(repository, error);
    mock.main_commit = NEXT_COMMIT;
    char *path;
    assert_ok(repository_find(repository, WEIGHTS, &path, &error), error);
    ck_assert_str_eq(path, CACHED "/snapshots/" COMMIT "/" WEIGHTS);
    ck_assert_int_eq(mock.requests_for_main, 1);
    free(path);
    repository_close(repository);

    assert_found_at(WEIGHTS, CACHED "/snapshots/" NEXT_COMMIT "/" WEIGHTS);
    assert_text(CACHED "/refs/main", NEXT_COMMIT);
    ck_assert_int_eq(mock.storage_bytes, WEIGHTS_BYTES);
}
END_TEST

START_TEST(the_cache_serves_when_the_hub_does_not) {
    cache_config();
    mock.refusals = 1;
    mock.refusal_status = 503;
    cache_config();
    mock.silent = true;
    setenv("HF_HUB_ETAG_TIMEOUT", "100000", true);
    cache_config();
    mock_disconnect();
    cache_config();
}
END_TEST

START_TEST(an_unreachable_hub_does_not_mean_an_absent_file) {
    cache_config();
    assert_found_at("absent.json", NULL);
    mock.refusals = 2;
    mock.refusal_status = 404;
    assert_fails(mock_find("generation_config.json", NULL, &error), error, STATUS_INVALID,
                 "does not serve this model");
    mock_disconnect();
    assert_found_at("absent.json", NULL);
    assert_fails(mock_find("generation_config.json", NULL, &error), error, STATUS_FAILED,
                 "generation_config.json: not cached");

    scratch_write_text(CACHED "/trees/" COMMIT ".json",
                       "{\"format_version\": 1, \"files\": {\"" WEIGHTS "\": {}}}");
    assert_found_at("generation_config.json", NULL);
    assert_fails(mock_find(WEIGHTS, NULL, &error), error, STATUS_FAILED, "cannot reach");
}
END_TEST

START_TEST(offline_mode_makes_no_request) {
    setenv(_i ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE", _i ? "1" : "Yes", true);
    assert_fails(mock_find("config.json", NULL, &error), error, STATUS_INVALID, "HF_HUB_OFFLINE");
    scratch_write_text(CACHED "/refs/main", COMMIT);
    scratch_write_text(CACHED "/snapshots/" COMMIT "/config.json", CONFIG_TEXT);
    cache_config();
    assert_found_at("generation_config.json", NULL);
    scratch_write_text(CACHED "/trees/" COMMIT ".json",
                       "{\"format_version\": 1, \"files\": {\"" WEIGHTS
                       "\": {}, \"generation_config.json\": {}}}");
    assert_found_at(WEIGHTS, NULL);
    assert_fails(mock_find("generation_config.json", NULL, &error), error, STATUS_INVALID,
                 "the model has this file");
    ck_assert_int_eq(mock.requests, 0);
}
END_TEST

START_TEST(variables_choose_the_cache_in_order) {
    static const char *const RISING[][3] = {
        {"HOME", "user", "user/.cache/huggingface/hub"},
        {"XDG_CACHE_HOME", "xdg", "xdg/huggingface/hub"},
        {"HF_HOME", "~/hf", "user/hf/hub"},
        {"HUGGINGFACE_HUB_CACHE", "old", "old"},
        {"HF_HUB_CACHE", "new", "new"},
    };
    setenv("HF_HOME", "", true);
    for (size_t i = 0; i < COUNT_OF(RISING); i++) {
        setenv(RISING[i][0], RISING[i][1], true);
        char *expected = memory_printf(
            &error, "%s/models--owner--name/snapshots/" COMMIT "/config.json", RISING[i][2]);
        assert_found_at("config.json", expected);
        free(expected);
    }
}
END_TEST

static void assert_token_sent(const char *expected) {
    cache_config();
    ck_assert_str_eq(mock.token, expected);
}

START_TEST(variables_choose_the_token_in_order) {
    assert_token_sent("");
    scratch_write_text("home/token", "first\n");
    assert_token_sent("Bearer first");
    scratch_write_text("elsewhere", " second\r\n");
    setenv("HF_TOKEN_PATH", "elsewhere", true);
    assert_token_sent("Bearer second");
    setenv("HUGGING_FACE_HUB_TOKEN", "third", true);
    assert_token_sent("Bearer third");
    setenv("HF_TOKEN", "fourth", true);
    assert_token_sent("Bearer fourth");
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", true);
    assert_token_sent("");
}
END_TEST

START_TEST(an_endpoint_gives_no_secret_away) {
    mock_disconnect();
    AUTO_FREE char *endpoint =
        memory_printf(&error, "http://me:hunter2@%s", getenv("HF_ENDPOINT") + strlen("http://"));
    setenv("HF_ENDPOINT", endpoint, true);
    assert_fails(repository_open(MODEL, NULL, &error), error, STATUS_FAILED, "reach 127.0.0.1");
    ck_assert_ptr_null(strstr(error.message, "hunter2"));

    HubSettings settings;
    setenv("HF_ENDPOINT", "127.0.0.1/", true);
    assert_ok(hub_settings_read(&settings, &error), error);
    ck_assert_str_eq(settings.endpoint, "https://127.0.0.1");
    hub_settings_free(&settings);
}
END_TEST

START_TEST(refusals_are_explained) {
    static const struct {
        int http_status;
        Status status;
        const char *code, *message;
    } CASES[] = {
        {401, STATUS_INVALID, "RepoNotFound", "model owner/name: not found"},
        {404, STATUS_INVALID, NULL, "not found"},
        {401, STATUS_INVALID, "GatedRepo", "is gated"},
        {403, STATUS_INVALID, NULL, "HF_TOKEN"},
        {500, STATUS_FAILED, NULL, "HTTP status 500"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        mock.refusals = 100;
        mock.refusal_status = CASES[i].http_status;
        mock.refusal_code = CASES[i].code;
        assert_fails(repository_open(MODEL, NULL, &error), error, CASES[i].status,
                     CASES[i].message);
    }
    mock_disconnect();
    assert_fails(repository_open(MODEL, NULL, &error), error, STATUS_FAILED, "cannot reach http");
    ck_assert(!scratch_exists("home"));
}
END_TEST

START_TEST(a_busy_hub_is_asked_again) {
    mock.refusals = 2;
    mock.refusal_status = 429;
    cache_config();
}
END_TEST

START_TEST(names_from_the_server_never_become_paths_unchecked) {
    mock.main_commit = "../../../../1111111111111111111111111111";
    assert_fails(mock_find(WEIGHTS, NULL, &error), error, STATUS_FAILED, "commit id");
    mock.main_commit = COMMIT;
    const char *etags[] = {"../../escape", WEIGHTS_ETAG "/../../escape", "abc", ""};
    for (size_t i = 0; i < COUNT_OF(etags); i++) {
        mock.weights_etag = etags[i];
        assert_fails(mock_find(WEIGHTS, NULL, &error), error, STATUS_FAILED, "checksum and a size");
    }
    mock.weights_etag = WEIGHTS_ETAG;
    mock.weights_size = "-1";
    assert_fails(mock_find(WEIGHTS, NULL, &error), error, STATUS_FAILED, "checksum and a size");
    ck_assert(!scratch_exists("home"));
}
END_TEST

static Repository *follow(const char *model) {
    Repository *repository = repository_open(model, NULL, &error);
    assert_ok(repository && repository_follow_adapter(repository, NULL, &error), error);
    return repository;
}

START_TEST(an_adapter_gets_the_commit_that_it_names) {
    mock.bare_404 = _i;
    scratch_write_text("tuned/adapter_config.json",
                       "{\"peft_type\": \"LORA\", \"base_model_name_or_path\": \"" MODEL
                       "\", \"revision\": \"" NEXT_COMMIT "\"}");
    for (int run = 0; run < 2; run++) {
        Repository *repository = follow("tuned");
        AUTO_FREE char *path = NULL;
        assert_ok(repository_find(repository, "config.json", &path, &error), error);
        ck_assert_pstr_eq(path, CACHED "/snapshots/" NEXT_COMMIT "/config.json");
        repository_close(repository);
        mock_disconnect();
    }
    ck_assert_int_eq(mock.requests_for_main, 0);
    ck_assert(!scratch_exists(CACHED "/refs/main"));
}
END_TEST

START_TEST(a_cached_model_is_no_adapter_while_the_hub_is_silent) {
    cache_config();
    mock_disconnect();
    Repository *repository = follow(MODEL);
    ck_assert_ptr_null(repository_adapter_config(repository));
    repository_close(repository);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("repository");
    TCase *tests = test_add_case(suite, "repository");
    tcase_add_checked_fixture(tests, mock_start, mock_stop);
    tcase_add_test(tests, a_folder_wins_over_the_hub);
    tcase_add_test(tests, a_folder_refuses_what_is_not_a_file);
    tcase_add_test(tests, a_missing_path_never_reaches_the_network);
    tcase_add_test(tests, the_cache_has_the_standard_layout);
    tcase_add_loop_test(tests, a_cached_model_costs_one_request, 0, 2);
    tcase_add_test(tests, a_bare_404_counts_only_while_the_hub_is_silent);
    tcase_add_test(tests, one_run_keeps_to_one_commit);
    tcase_add_test(tests, the_cache_serves_when_the_hub_does_not);
    tcase_add_test(tests, an_unreachable_hub_does_not_mean_an_absent_file);
    tcase_add_loop_test(tests, offline_mode_makes_no_request, 0, 2);
    tcase_add_test(tests, variables_choose_the_cache_in_order);
    tcase_add_test(tests, variables_choose_the_token_in_order);
    tcase_add_test(tests, an_endpoint_gives_no_secret_away);
    tcase_add_test(tests, refusals_are_explained);
    tcase_add_test(tests, a_busy_hub_is_asked_again);
    tcase_add_test(tests, names_from_the_server_never_become_paths_unchecked);
    tcase_add_loop_test(tests, an_adapter_gets_the_commit_that_it_names, 0, 2);
    tcase_add_test(tests, a_cached_model_is_no_adapter_while_the_hub_is_silent);
    return suite;
}
