/* Ids and text against those that Transformers recorded in the fixtures. */
#include "base/memory.h"
#include "runtime/tokenizer/text.h"
#include "tests/support/test.h"
#include "tests/tokenizer/folder.h"

static const struct {
    const char *name, *expected, *default_class;
} FAMILIES[] = {
    {"nllb", "nllb/expected.json", NULL},
    {"m2m100", "m2m100/expected.json", NULL},
    {"bart", "bart/expected.json", "BartTokenizer"},
    {"gpt2", "gpt2/expected.json", "GPT2Tokenizer"},
    {"t5", "t5/expected.json", "T5Tokenizer"},
    {"madlad", "madlad/expected.json", "T5Tokenizer"},
    {"mbart", "mbart/expected.json", "MBartTokenizer"},
    {"marian", "marian/expected.json", "MarianTokenizer"},
    {"llama", "llama/expected.json", NULL},
    {"qwen2", "qwen2/expected.json", "Qwen2Tokenizer"},
};

enum { NLLB, M2M100, BART, GPT2, T5, MADLAD, MBART, MARIAN, LLAMA, QWEN2 };
enum { VARIANT_COUNT = 7 };

static Error error;

static Tokenizer *open_family(int family) {
    return fixture_open(FAMILIES[family].name, FAMILIES[family].default_class);
}

static TokenList encode(const Tokenizer *tokenizer, const char *text, size_t bytes,
                        const char *code) {
    int32_t language = -1;
    if (code)
        assert_ok(tokenizer_language(tokenizer, code, &language, &error), error);
    TokenList tokens = {0};
    assert_ok(encode_raw(tokenizer, text, bytes, language, &tokens, &error), error);
    return tokens;
}

static void assert_decodes_to(const Tokenizer *tokenizer, const int32_t *ids, size_t count,
                              const char *expected, size_t expected_bytes) {
    size_t bytes;
    AUTO_FREE char *text = tokenizer_decode(tokenizer, ids, count, &bytes, &error);
    assert_ok(text, error);
    ck_assert_msg(bytes == expected_bytes && memcmp(text, expected, bytes + 1) == 0,
                  "\"%.200s\" should be \"%.200s\"", text, expected);
}

static void check_case(const Tokenizer *tokenizer, json_t *expected) {
    const char *text, *decoded, *code = NULL;
    size_t text_bytes, decoded_bytes;
    json_t *ids;
    ck_assert_int_eq(json_unpack(expected, "{s:s%, s:s%, s?s, s:o}", "text", &text, &text_bytes,
                                 "decoded", &decoded, &decoded_bytes, "from", &code, "ids", &ids),
                     0);
    TokenList tokens = encode(tokenizer, text, text_bytes, code);
    ck_assert_msg(tokens.count == json_array_size(ids), "\"%s\" gives %zu ids, not %zu", text,
                  tokens.count, json_array_size(ids));
    for (size_t i = 0; i < tokens.count; i++)
        ck_assert_msg(tokens.ids[i] == json_integer_value(json_array_get(ids, i)),
                      "id %zu of \"%s\" differs", i, text);
    assert_decodes_to(tokenizer, tokens.ids, tokens.count, decoded, decoded_bytes);
    free(tokens.ids);
}

static void check_and_close(Tokenizer *tokenizer, const json_t *expected) {
    assert_ok(tokenizer, error);
    const json_t *cases = json_object_get(expected, "tokenize");
    ck_assert_uint_gt(json_array_size(cases), 0);
    for (size_t i = 0; i < json_array_size(cases); i++)
        check_case(tokenizer, json_array_get(cases, i));
    tokenizer_close(tokenizer);
}

static void check_folder_as(int family) {
    json_auto_t *expected = fixture_json(FAMILIES[family].expected);
    check_and_close(folder_open(FAMILIES[family].default_class, &error), expected);
}

START_TEST(matches_transformers) {
    json_auto_t *expected = fixture_json(FAMILIES[_i].expected);
    check_and_close(open_family(_i), expected);
}
END_TEST

START_TEST(matches_transformers_in_other_layouts) {
    json_auto_t *root = fixture_json("tokenizer_variants.json");
    ck_assert_uint_eq(json_array_size(json_object_get(root, "variants")), VARIANT_COUNT);
    const json_t *variant = json_array_get(json_object_get(root, "variants"), _i);
    const json_t *files = json_object_get(variant, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        folder_copy(json_string_value(json_array_get(files, i)));
    folder_write_json("tokenizer_config.json", json_object_get(variant, "config"), 0);
    check_and_close(folder_open(NULL, &error), variant);
}
END_TEST

START_TEST(reads_merges_as_pairs_before_an_escaped_vocabulary) {
    json_auto_t *root = fixture_json("bart/tokenizer.json");
    json_t *merges = json_object_get(json_object_get(root, "model"), "merges");
    for (size_t i = 0; i < json_array_size(merges); i++) {
        const char *merge = json_string_value(json_array_get(merges, i));
        size_t left_bytes = strcspn(merge, " ");
        json_t *pair = json_pack("[s%, s]", merge, left_bytes, merge + left_bytes + 1);
        ck_assert_int_eq(json_array_set_new(merges, i, pair), 0);
    }
    folder_write_json("tokenizer.json", root, JSON_SORT_KEYS | JSON_ENSURE_ASCII | JSON_INDENT(2));
    check_folder_as(BART);
}
END_TEST

START_TEST(reads_the_length_that_means_no_limit) {
    const char *config = "{\"model_max_length\": 1000000000000000019884624838656}";
    folder_copy("gpt2/tokenizer.json");
    folder_write("tokenizer_config.json", config, strlen(config));
    check_folder_as(GPT2);
}
END_TEST

/* The two fixtures share their pieces. */
START_TEST(tells_nllb_from_m2m100_by_the_files) {
    folder_copy("m2m100/sentencepiece.bpe.model");
    check_folder_as(NLLB);
    folder_copy("m2m100/vocab.json");
    check_folder_as(M2M100);
}
END_TEST

START_TEST(prefers_tokenizer_json) {
    folder_copy("nllb/tokenizer.json");
    folder_write("sentencepiece.bpe.model", "damaged", 7);
    check_folder_as(NLLB);
}
END_TEST

START_TEST(reads_a_unigram_model_without_tokenizer_json) {
    folder_copy(_i == T5 ? "t5/spiece.model" : "madlad/spiece.model");
    folder_copy(_i == T5 ? "t5/tokenizer_config.json" : "madlad/tokenizer_config.json");
    check_folder_as(_i);
}
END_TEST

START_TEST(reads_qwen2_from_vocab_and_merges) {
    json_auto_t *root = fixture_json("qwen2/tokenizer.json");
    const json_t *model = json_object_get(root, "model"),
                 *merges = json_object_get(model, "merges");
    AUTO_BUFFER lines = {0};
    for (size_t i = 0; i < json_array_size(merges); i++)
        assert_ok(
            buffer_append(&lines, span_of(json_string_value(json_array_get(merges, i))), &error) &&
                buffer_append(&lines, span_of("\n"), &error),
            error);
    folder_write("merges.txt", lines.data, lines.bytes);
    folder_write_json("vocab.json", json_object_get(model, "vocab"), 0);
    folder_copy("qwen2/tokenizer_config.json");
    check_folder_as(QWEN2);
}
END_TEST

START_TEST(a_llama_without_a_config_follows_its_tokenizer_json) {
    folder_copy("llama/tokenizer.json");
    folder_copy("llama/config.json");
    check_folder_as(LLAMA);
}
END_TEST

START_TEST(the_first_mbart_has_25_codes_and_puts_one_last) {
    folder_copy("mbart/sentencepiece.bpe.model");
    Tokenizer *first = folder_open("MBartTokenizer", &error), *fifty = open_family(MBART);
    assert_ok(first, error);
    ck_assert_uint_eq(tokenizer_language_count(first), 25);
    ck_assert_uint_eq(tokenizer_language_count(fifty), 52);
    TokenList after = encode(first, "Hello", 5, "ro_RO"),
              before = encode(fifty, "Hello", 5, "ro_RO");
    ck_assert_uint_eq(after.count, before.count);
    ck_assert_int_eq(after.ids[after.count - 1], before.ids[0]);
    ck_assert_mem_eq(after.ids, before.ids + 1, (after.count - 1) * sizeof *after.ids);
    free(after.ids);
    free(before.ids);
    tokenizer_close(first);
    tokenizer_close(fifty);
}
END_TEST

START_TEST(finds_languages) {
    Tokenizer *nllb = open_family(NLLB), *m2m100 = open_family(M2M100), *gpt2 = open_family(GPT2);
    int32_t id, same;
    ck_assert(tokenizer_has_languages(nllb) && tokenizer_has_languages(m2m100));
    ck_assert(!tokenizer_has_languages(gpt2));
    assert_ok(tokenizer_language(m2m100, "fr", &id, &error), error);
    assert_ok(tokenizer_language(m2m100, "__fr__", &same, &error), error);
    ck_assert_int_eq(id, same);
    assert_fails(tokenizer_language(nllb, "fra", &id, &error), error, STATUS_INVALID,
                 "\"fra\"; did you mean \"fra_Latn\"");
    assert_fails(tokenizer_language(m2m100, "DE", &id, &error), error, STATUS_INVALID,
                 "did you mean \"de\"");
    assert_fails(tokenizer_language(nllb, "</s>", &id, &error), error, STATUS_INVALID, "unknown");
    assert_fails(tokenizer_language(gpt2, "en", &id, &error), error, STATUS_INVALID, "no language");
    tokenizer_close(nllb);
    tokenizer_close(m2m100);
    tokenizer_close(gpt2);
}
END_TEST

START_TEST(appends_and_keeps_the_list_on_bad_text) {
    static const char *const BAD[] = {"a\xff", "a\xc3", "a\xc0\x80", "a\xed\xa0\x80"};
    Tokenizer *tokenizer = open_family(_i);
    TokenList tokens = encode(tokenizer, "Hello", 5, NULL);
    size_t count = tokens.count;
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_fails(encode_raw(tokenizer, BAD[i], strlen(BAD[i]), -1, &tokens, &error), error,
                     STATUS_INVALID, "not UTF-8: byte 2");
    AUTO_FREE char *huge = memory_alloc(64 * MIB + 1, 1, &error);
    assert_ok(huge, error);
    assert_fails(encode_raw(tokenizer, huge, 64 * MIB + 1, -1, &tokens, &error), error,
                 STATUS_INVALID, "the limit is 64 MiB");
    assert_ok(encode_raw(tokenizer, "Hello", 5, -1, &tokens, &error), error);
    ck_assert_uint_eq(tokens.count, 2 * count);
    ck_assert_mem_eq(tokens.ids, tokens.ids + count, count * sizeof *tokens.ids);
    free(tokens.ids);
    tokenizer_close(tokenizer);
}
END_TEST

START_TEST(skips_ids_that_have_no_token) {
    Tokenizer *tokenizer = open_family(_i);
    assert_decodes_to(tokenizer, (int32_t[]){-1, 100000, INT32_MAX}, 3, "", 0);
    tokenizer_close(tokenizer);
}
END_TEST

START_TEST(replaces_a_character_that_was_cut) {
    Tokenizer *tokenizer = open_family(GPT2);
    TokenList tokens = encode(tokenizer, "a\U0001F600", 5, NULL);
    assert_decodes_to(tokenizer, tokens.ids, tokens.count - 1, "a\uFFFD", 4);
    free(tokens.ids);
    tokenizer_close(tokenizer);
}
END_TEST

START_TEST(round_trips_a_huge_word) {
    enum { BYTES = 500000 };
    AUTO_FREE char *word = memory_alloc(BYTES + 1, 1, &error);
    assert_ok(word, error);
    for (size_t i = 0; i < BYTES; i++)
        word[i] = "Hello"[i % 5];
    Tokenizer *tokenizer = open_family(_i);
    TokenList tokens = encode(tokenizer, word, BYTES, NULL);
    ck_assert_uint_lt(tokens.count, BYTES);
    assert_decodes_to(tokenizer, tokens.ids, tokens.count, word, BYTES);
    free(tokens.ids);
    tokenizer_close(tokenizer);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("tokenizer");
    TCase *tests = test_add_case(suite, "tokenizer");
    tcase_add_checked_fixture(tests, folder_create, folder_remove);
    tcase_add_loop_test(tests, matches_transformers, 0, COUNT_OF(FAMILIES));
    tcase_add_loop_test(tests, matches_transformers_in_other_layouts, 0, VARIANT_COUNT);
    tcase_add_test(tests, reads_merges_as_pairs_before_an_escaped_vocabulary);
    tcase_add_test(tests, reads_the_length_that_means_no_limit);
    tcase_add_test(tests, tells_nllb_from_m2m100_by_the_files);
    tcase_add_test(tests, prefers_tokenizer_json);
    tcase_add_loop_test(tests, reads_a_unigram_model_without_tokenizer_json, T5, MADLAD + 1);
    tcase_add_test(tests, reads_qwen2_from_vocab_and_merges);
    tcase_add_test(tests, a_llama_without_a_config_follows_its_tokenizer_json);
    tcase_add_test(tests, the_first_mbart_has_25_codes_and_puts_one_last);
    tcase_add_test(tests, finds_languages);
    tcase_add_loop_test(tests, appends_and_keeps_the_list_on_bad_text, 0, COUNT_OF(FAMILIES));
    tcase_add_loop_test(tests, skips_ids_that_have_no_token, 0, COUNT_OF(FAMILIES));
    tcase_add_test(tests, replaces_a_character_that_was_cut);
    tcase_add_loop_test(tests, round_trips_a_huge_word, 0, COUNT_OF(FAMILIES));
    return suite;
}
