/* Models and adapters that a run writes, read back. */
#include <glob.h>
#include <math.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "runtime/execute/weight_parts.h"
#include "tests/saving/run.h"

static const char *const MODELS[] = {"bart",   "gpt2",  "llama", "m2m100", "madlad",
                                     "marian", "mbart", "nllb",  "qwen2",  "t5"};

/* Each has a matrix of more than one chunk: one transposed, and one interleaved. */
static const char *const WIDE[] = {
    "{\"model_type\": \"gpt2\", \"n_embd\": 64, \"n_head\": 2, \"n_layer\": 1, \"n_inner\": 32768,"
    " \"vocab_size\": 70}",
    "{\"model_type\": \"llama\", \"hidden_size\": 64, \"num_attention_heads\": 2, \"vocab_size\": "
    "70,"
    " \"num_hidden_layers\": 1, \"intermediate_size\": 16384}",
};

static Error error;

static size_t count_files(const char *pattern) {
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void assert_reads_back(const Run *run) {
    Run *again = run_open("out", 0, NULL);
    ck_assert_ptr_nonnull(again->checkpoint);
    run_assert_equal(run, again, SLOT_VALUE);
    run_close(again);
}

static void assert_same_tensor(const Run *a, const Tensor *in_a, const Run *b, const Tensor *in_b) {
    ck_assert_msg(in_b && in_b->rank == in_a->rank, "%s", in_a->name);
    ck_assert_mem_eq(in_a->shape, in_b->shape, in_a->rank * sizeof(int64_t));
    size_t rows = in_a->rank == 2 ? in_a->shape[0] : 1, count = rows * in_a->shape[in_a->rank - 1];
    AUTO_FREE float *values = memory_alloc(2 * count, sizeof *values, &error);
    assert_ok(values && checkpoint_read_rows(a->checkpoint, in_a, false, 0, rows, values, &error) &&
                  checkpoint_read_rows(b->checkpoint, in_b, false, 0, rows, values + count, &error),
              error);
    ck_assert_msg(memcmp((void *)values, values + count, count * sizeof *values) == 0, "%s",
                  in_a->name);
}

START_TEST(an_untrained_export_has_the_tensors_of_its_source) {
    Run *source = run_open(fixture_path(MODELS[_i]), 0, "out");
    assert_ok(saving_check(&source->saving, 0, &error), error);
    assert_ok(saving_write_result(&source->saving, &error), error);
    Run *export = run_open("out", 0, NULL);
    const Family *family = source->trainee->program->description.family;
    const Tensor *tensors = checkpoint_tensors(export->checkpoint);
    for (size_t i = 0; i < checkpoint_count(export->checkpoint); i++) {
        const char *name = tensors[i].name, *bare = name + strlen(family->optional_prefix);
        const Tensor *original =
            checkpoint_find(source->checkpoint, name) ?: checkpoint_find(source->checkpoint, bare);
        for (const char *const *tied = family->tied_names; !original && *tied; tied++)
            original = checkpoint_find(source->checkpoint, weight_full_name(family, *tied).text);
        ck_assert_int_eq(tensors[i].type, STORED_F32);
        assert_same_tensor(export, &tensors[i], source, original);
    }
    run_assert_equal(source, export, SLOT_VALUE);
    run_close(export);
    run_close(source);
}
END_TEST

START_TEST(a_trained_export_reads_back) {
    if (_i < (int)COUNT_OF(WIDE))
        scratch_write_text("wide/config.json", WIDE[_i]);
    Run *run = run_open(_i < (int)COUNT_OF(WIDE) ? "wide" : fixture_path("madlad"), 0, "out");
    run_scramble(run, 1);
    assert_ok(saving_write_result(&run->saving, &error), error);
    assert_reads_back(run);
    run_close(run);
}
END_TEST

START_TEST(new_shards_never_overwrite_those_in_use) {
    Run *run = run_open(fixture_path("gpt2"), 0, "out");
    run->saving.shard_bytes = 400000;
    for (int round = 0; round < 3; round++) {
        run_scramble(run, round);
        assert_ok(saving_write_result(&run->saving, &error), error);
        assert_reads_back(run);
        ck_assert_uint_eq(count_files(round % 2 ? "out/model-b-0*" : "out/model-0*"), 3);
        ck_assert_uint_eq(count_files("out/model*"), 4);
    }
    run_close(run);
}
END_TEST

START_TEST(the_companions_are_copied_and_the_dtype_is_true) {
    Run *run = run_open(fixture_path("llama"), 0, "out");
    assert_ok(saving_write_result(&run->saving, &error), error);
    json_auto_t *config = json_read_object("out/config.json", &error);
    ck_assert_pstr_eq(json_string_value(json_object_get(config, "torch_dtype")), "float32");
    ck_assert_pstr_eq(json_string_value(json_object_get(config, "dtype")), "float32");
    AUTO_FREE char *copy = scratch_read("out/tokenizer.json", NULL);
    AUTO_FREE char *original = scratch_read(fixture_path("llama/tokenizer.json"), NULL);
    ck_assert(strcmp(copy, original) == 0);
    ck_assert(scratch_exists("out/generation_config.json") &&
              scratch_exists("out/tokenizer_config.json"));
    ck_assert_uint_eq(count_files("out/*"), 5);
    run_close(run);
}
END_TEST

static void assert_merged(const Run *run, int index, const Run *merged) {
    const Weight *weight = &run->trainee->program->weights[index];
    const Role *role = &run->trainee->roles[index];
    const float *down = run->trainer.slots[role->down][SLOT_VALUE];
    const float *up = run->trainer.slots[role->up][SLOT_VALUE];
    int ranks = run->trainee->program->weights[role->up].inputs, inputs = weight->inputs;
    AUTO_FREE float *base = memory_alloc(weight->outputs, inputs * sizeof(float), &error);
    assert_ok(base && weight_source_read(run->weights, index, 0, weight->outputs, base, &error),
              error);
    int wrong = 0;
    for (int at = 0; at < weight->outputs * inputs; at++) {
        double expected = base[at];
        for (int r = 0; r < ranks; r++)
            expected += 1.5 * up[at / inputs * ranks + r] * down[r * inputs + at % inputs];
        wrong += !(fabs(expected - merged->trainer.slots[index][SLOT_VALUE][at]) <=
                   1e-6 * (1 + fabs(expected)));
    }
    ck_assert_msg(!wrong, "%s has %d wrong values", weight->parts->name, wrong);
}

START_TEST(an_adapter_loads_as_its_base_plus_its_product) {
    Run *run = run_open(fixture_path(MODELS[_i]), 3, "out");
    run_scramble(run, 2);
    assert_ok(saving_write_result(&run->saving, &error), error);
    Run *merged = run_open("out", 0, NULL);
    int adapted = 0;
    for (int i = 0; i < (int)run->trainee->program->weight_count; i++)
        if (run->trainee->roles[i].down != NO_WEIGHT && ++adapted)
            assert_merged(run, i, merged);
    ck_assert_int_gt(adapted, 8);
    run_close(merged);
    run_close(run);
}
END_TEST

START_TEST(what_would_fail_later_is_refused_at_once) {
    Run *run = run_open(fixture_path("gpt2"), 2, "out");
    assert_ok(saving_write_checkpoint(&run->saving, json_null(), &error) &&
                  saving_write_result(&run->saving, &error),
              error);
    run_close(run);
    run = run_open("out", 2, "second");
    assert_fails(saving_check(&run->saving, 1, &error), error, STATUS_INVALID, "do not stack");
    run_close(run);
    run = run_open("out", 0, "./out/");
    assert_fails(saving_check(&run->saving, 1, &error), error, STATUS_INVALID, "the model's own");
    run_close(run);

    scratch_write_text("model/config.json", WIDE[0]);
    run = run_open("model", 1, "second");
    Description huge = run->trainee->program->description;
    huge.vocabulary = 1 << 30;
    huge.width = 1 << 20;
    Trainee *trainee = trainee_create(&huge, &(Method){0}, &error);
    assert_ok(trainee, error);
    Saving saving = {run->saving.folder, run->saving.repository, trainee};
    assert_fails(saving_check(&saving, 1, &error), error, STATUS_INVALID,
                 "free, and the run needs");
    trainee_destroy(trainee);
    assert_ok(saving_check(&run->saving, 2, &error), error);
    run_close(run);
}
END_TEST

#define SNAPSHOT "cache/models--a--b/snapshots/1"

START_TEST(only_the_caches_own_links_are_followed) {
    static const struct {
        const char *folder, *name, *target;
        bool is_copied;
    } links[] = {
        {"model", "merges.txt", "notes.txt"},
        {"model", "merges.txt", "private/merges.txt"},
        {"model", "merges.txt", "model/.git/config"},
        {"model", "config.json", "private/config.json"},
        {"model", "merges.txt", "cache/models--a--b/blobs/1"},
        {SNAPSHOT, "merges.txt", "cache/models--c--d/blobs/1"},
        {SNAPSHOT, "merges.txt", "cache/token"},
        {SNAPSHOT, "merges.txt", "cache/models--a--b/blobs/1", true},
        {SNAPSHOT, "merges.txt", "cache/blobs/12/1234", true},
    };
    AUTO_FREE char *config = memory_printf(&error, "%s/config.json", links[_i].folder);
    AUTO_FREE char *link = memory_printf(&error, "%s/%s", links[_i].folder, links[_i].name);
    scratch_write_text(config, WIDE[0]);
    scratch_write_text(links[_i].target, WIDE[0]);
    Run *run = run_open(links[_i].folder, 1, "out");
    AUTO_FREE char *target = realpath(links[_i].target, NULL);
    unlink(link);
    ck_assert(target && symlink(target, link) == 0);
    if (links[_i].is_copied) {
        assert_ok(saving_write_result(&run->saving, &error), error);
    } else {
        assert_fails(saving_check(&run->saving, 1, &error), error, STATUS_INVALID, "is a link to");
        assert_fails(saving_write_result(&run->saving, &error), error, STATUS_INVALID, "is a link");
    }
    ck_assert(scratch_exists("out/merges.txt") == links[_i].is_copied);
    run_close(run);
}
END_TEST

START_TEST(a_strangers_code_and_text_stay_out) {
    const char *class = "a\", \"auto_map\": \"b";
    scratch_write_text(
        "model/config.json",
        "{\"model_type\": \"gpt2\", \"n_embd\": 64, \"n_head\": 2, \"n_layer\": 1,"
        " \"vocab_size\": 70, \"tokenizer_class\": \"a\\\", \\\"auto_map\\\": \\\"b\"}");
    scratch_write_text("model/modeling.py", "print()");
    Run *run = run_open("model", 1, "out");
    assert_ok(saving_write_result(&run->saving, &error), error);
    json_auto_t *config = json_read_object("out/tokenizer_config.json", &error);
    ck_assert_pstr_eq(json_string_value(json_object_get(config, "tokenizer_class")), class);
    ck_assert_uint_eq(count_files("out/*"), 3);
    run_close(run);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("result");
    TCase *tests = test_add_case(suite, "result");
    tcase_add_checked_fixture(tests, scratch_enter, scratch_leave);
    tcase_add_loop_test(tests, an_untrained_export_has_the_tensors_of_its_source, 0,
                        COUNT_OF(MODELS));
    tcase_add_loop_test(tests, a_trained_export_reads_back, 0, COUNT_OF(WIDE) + 1);
    tcase_add_test(tests, new_shards_never_overwrite_those_in_use);
    tcase_add_test(tests, the_companions_are_copied_and_the_dtype_is_true);
    tcase_add_loop_test(tests, an_adapter_loads_as_its_base_plus_its_product, 0, COUNT_OF(MODELS));
    tcase_add_test(tests, what_would_fail_later_is_refused_at_once);
    tcase_add_loop_test(tests, only_the_caches_own_links_are_followed, 0, 9);
    tcase_add_test(tests, a_strangers_code_and_text_stay_out);
    return suite;
}
