/* Files that are missing, damaged or unsupported get one clear refusal. */
#include <stdio.h>

#include "base/memory.h"
#include "runtime/tokenizer/charsmap.h"
#include "tests/support/test.h"
#include "tests/tokenizer/folder.h"

#define GPT2 "GPT2Tokenizer"
#define T5 "T5Tokenizer"
#define LLAMA "PreTrainedTokenizerFast"

static Error error;

static void assert_refused(const char *default_class, const char *message) {
    assert_fails(folder_open(default_class, &error), error, STATUS_INVALID, message);
}

/* JSON is written here with ' for ". */
static char *with_quotes(const char *text) {
    char *json = memory_printf(&error, "%s", text);
    assert_ok(json, error);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json;
}

#define SPLIT_BY(first) "{'pre_tokenizer': {'pretokenizers': [" first ", {'type': 'ByteLevel'}]}}"
#define TEMPLATE(rest) "{'post_processor': {'type': 'TemplateProcessing', " rest "}}"

/* Changes to a good tokenizer.json. */
static const struct {
    const char *default_class, *patch, *message;
} PATCHES[] = {
    {GPT2, "{'model': {'type': 'Unigram', 'vocab': [['a', 0.0]]}}", "model type: \"Unigram\""},
    {GPT2, "{'model': {'byte_fallback': true}}", "unsupported byte_fallback"},
    {NULL, "{'model': {'ignore_merges': true}}", "unsupported ignore_merges"},
    {GPT2, "{'model': {'dropout': 0.1}}", "unsupported dropout"},
    {GPT2, "{'model': {'end_of_word_suffix': '</w>'}}", "unsupported end_of_word_suffix"},
    {GPT2, "{'model': {'vocab': {'extra': 5}}}", "two tokens have id 5"},
    {GPT2, "{'model': {'vocab': {'extra': -1}}}", "expected a whole number"},
    {GPT2, "{'model': {'vocab': {'extra': 2000000000}}}", "ids go from 0"},
    {GPT2, "{'model': {'vocab': {'extra': 900000000000}}}", "too large"},
    {GPT2, "{'model': {'vocab': {'': 900}}}", "token 900 is empty"},
    {GPT2, "{'model': {'merges': ['ab']}}", "two tokens and a space"},
    {GPT2, "{'model': {'merges': [['a', 'b', 'c']]}}", "expected ]"},
    {GPT2, "{'model': {'merges': ['q q']}}", "makes \"qq\""},
    {GPT2, "{'normalizer': {'type': 'NFKC'}}", "unsupported normalizer NFKC"},
    {GPT2, "{'pre_tokenizer': {'type': 'Split'}}", "unsupported pre_tokenizer Split"},
    {GPT2, "{'pre_tokenizer': {'use_regex': false}}", "unsupported pre_tokenizer"},
    {GPT2, "{'decoder': null}", "unsupported decoder"},
    {GPT2, "{'post_processor': {'type': 'BertProcessing'}}", "unsupported post_processor"},
    {GPT2, "{'added_tokens': [{'id': 900, 'content': 'w', 'single_word': true}]}", "single_word"},
    {GPT2, "{'added_tokens': [{'id': 5, 'content': '<new>'}]}", "two tokens have id 5"},
    {GPT2, "{'added_tokens': [{'content': '<new>'}]}", "not a token id"},
    {GPT2, "{'added_tokens': [{'id': 900}]}", "no content"},
    {NULL, "{'normalizer': {'normalizers': [{'type': 'Lowercase'}]}}", "normalizer Lowercase"},
    {NULL, "{'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': '?'}}", "not base64"},
    {NULL, "{'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'AAAAf2E='}}",
     "damaged"},
    {NULL, "{'pre_tokenizer': {'prepend_scheme': 'first'}}", "unsupported pre_tokenizer Metaspace"},
    {T5, "{'model': {'type': 'BPE'}}", "model type: \"BPE\""},
    {T5, "{'model': {'vocab': {'a': 0}}}", "expected ["},
    {T5, "{'model': {'vocab': []}}", "missing or empty"},
    {T5, "{'model': {'vocab': [['a']]}}", "expected ,"},
    {T5, "{'model': {'vocab': [['a', null]]}}", "expected a number"},
    {T5, "{'model': {'vocab': [['a', -1.5], ['a', -2]]}}", "\"a\" is listed twice"},
    {T5, "{'normalizer': {'type': 'NFC'}}", "unsupported normalizer NFC"},
    {T5, "{'decoder': {'type': 'ByteLevel'}}", "unsupported decoder ByteLevel"},
    {T5, SPLIT_BY("{'type': 'Punctuation'}"), "unsupported pre_tokenizer Punctuation"},
    {LLAMA, "{'model': {'byte_fallback': true}}", "of Llama 2's kind are not supported"},
    {LLAMA, SPLIT_BY("{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': 'a+'}}"),
     "a+"},
    {LLAMA, SPLIT_BY("{'type': 'Digits'}"), "unsupported pre_tokenizer Digits"},
    {LLAMA, SPLIT_BY("{'type': 'Digits', 'individual_digits': true}, {'type': 'ByteLevel'}"),
     "unsupported pre_tokenizer ByteLevel"},
    {LLAMA, "{'pre_tokenizer': null}", "unsupported pre_tokenizer: null"},
    {LLAMA, TEMPLATE("'single': [{'SpecialToken': {'id': 'a'}}, {'Sequence': {}}]"),
     "unsupported post_processor TemplateProcessing"},
    {LLAMA,
     TEMPLATE("'single': [{'Sequence': {}}, {'SpecialToken': {'id': 'a'}}], "
              "'special_tokens': {'a': {'ids': [9000]}}"),
     "adds id 9000, which has no token"},
};

static const char *tokenizer_json_for(const char *class) {
    if (!class)
        return "nllb/tokenizer.json";
    if (strcmp(class, T5) == 0)
        return "t5/tokenizer.json";
    return strcmp(class, LLAMA) == 0 ? "llama/tokenizer.json" : "gpt2/tokenizer.json";
}

START_TEST(refuses_a_changed_tokenizer_json) {
    const char *class = PATCHES[_i].default_class;
    json_auto_t *root = fixture_json(tokenizer_json_for(class));
    AUTO_FREE char *text = with_quotes(PATCHES[_i].patch);
    json_auto_t *patch = json_loads(text, 0, NULL);
    ck_assert_int_eq(json_object_update_recursive(root, patch), 0);
    folder_write_json("tokenizer.json", root, 0);
    assert_refused(class, PATCHES[_i].message);
}
END_TEST

/* One file written over a good vocab.json and merges.txt. */
static const struct {
    const char *name, *contents, *message;
} FILES[] = {
    {"tokenizer.json", "{}", "tokenizer.json: the vocabulary is missing"},
    {"tokenizer.json", "[]", "expected {"},
    {"vocab.json", "{'a': 0} x", "expected the end"},
    {"vocab.json", "{'a': 0, 'a': 1}", "\"a\" is listed twice"},
    {"vocab.json", "{'\xff': 0}", "byte 2: not UTF-8"},
    {"vocab.json", "{'\\q': 0}", "invalid escape"},
    {"merges.txt", "#version: 0.2\nnospace\n", "merges.txt: line 2"},
    {"merges.txt", "", "it has no merges"},
    {"merges.txt", "#version: 0.2\ra b\r", "no line feeds"},
    {"added_tokens.json", "{'a': 'b'}", "not a token id"},
    {"special_tokens_map.json", "[]", "special_tokens_map.json must hold a JSON object"},
    {"tokenizer_config.json", "{", "tokenizer_config.json: line 1: not valid JSON"},
    {"tokenizer_config.json", "{'tokenizer_class': 'BertTokenizer'}", "class \"BertTokenizer\""},
    {"tokenizer_config.json", "{'split_special_tokens': true}", "split_special_tokens"},
    {"tokenizer_config.json", "{'add_bos_token': true}", "add_bos_token"},
    {"tokenizer_config.json", "{'added_tokens_decoder': {'x': 'y'}}", "not a token id"},
    {"tokenizer_config.json", "{'tokenizer_class': 'M2M100Tokenizer', 'language_codes': 'wmt21'}",
     "language_codes"},
    {"tokenizer_config.json", "{'tokenizer_class': 'MarianTokenizer', 'separate_vocabs': true}",
     "separate_vocabs"},
    {"tokenizer_config.json", "{'tokenizer_class': 'Qwen2Tokenizer', 'add_prefix_space': true}",
     "add_prefix_space"},
    {"config.json", "{'tokenizer_class': 'BertTokenizer'}", "class \"BertTokenizer\""},
    {"chat_template.jinja", "\xff", "chat_template.jinja: the text is not UTF-8"},
};

START_TEST(refuses_a_bad_file) {
    folder_copy("gpt2/vocab.json");
    folder_copy("gpt2/merges.txt");
    AUTO_FREE char *contents = with_quotes(FILES[_i].contents);
    folder_write(FILES[_i].name, contents, strlen(contents));
    assert_refused(GPT2, FILES[_i].message);
}
END_TEST

START_TEST(names_the_missing_file) {
    assert_refused(GPT2, "has no vocab.json");
    assert_refused(NULL, "has no sentencepiece.bpe.model");
    folder_copy("gpt2/vocab.json");
    assert_refused(T5, "has no spiece.model");
    assert_refused("LlamaTokenizer", "has no tokenizer.json");
    assert_refused("MarianTokenizer", "has no source.spm");
    assert_refused(GPT2, "has no merges.txt");
    assert_refused(NULL, "has no sentencepiece.bpe.model");
}
END_TEST

START_TEST(refuses_what_a_unigram_model_cannot_have) {
    folder_copy("m2m100/sentencepiece.bpe.model");
    assert_refused("MBart50Tokenizer", "it must be Unigram");
    folder_copy("mbart/sentencepiece.bpe.model");
    assert_refused("NllbTokenizer", "it must be BPE");
    folder_copy("t5/spiece.model");
    Span config = span_of("{\"extra_ids\": 1e9}");
    folder_write("tokenizer_config.json", config.data, config.bytes);
    assert_refused(T5, "extra_ids must be a number from 0");
    Span file = span_of("{\"model\": {\"vocab\": [[\"a\", -1e999]]}}");
    folder_write("tokenizer.json", file.data, file.bytes);
    assert_refused(T5, "the score of \"a\" must be a finite number");
}
END_TEST

/* `head`, then `item` with each number below `count`, then `tail`. */
static const struct {
    const char *name, *head, *item, *tail;
    int count;
    const char *message;
} OVERSIZED[] = {
    {"vocab.json", "{'", "a", "': 0}", 4097, "4097 bytes; the limit is 4096"},
    {"added_tokens.json", "{'", "a", "': 900}", 257, "257 bytes; the limit is 256"},
    {"tokenizer.json", "{'a': '", "0123456789abcdef", "'}", 1 << 20, "the merges is 16.0 MiB"},
    {"tokenizer_config.json",
     "{'tokenizer_class': 'M2M100Tokenizer', 'additional_special_tokens': ['a'", ", '__#__'", "]}",
     2049, "the limit is 2048 languages"},
};

START_TEST(refuses_what_is_past_a_limit) {
    folder_copy("gpt2/vocab.json");
    folder_copy("gpt2/merges.txt");
    folder_copy("m2m100/sentencepiece.bpe.model");
    AUTO_BUFFER text = {0};
    bool ok = buffer_append(&text, span_of(OVERSIZED[_i].head), &error);
    for (int i = 0; ok && i < OVERSIZED[_i].count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        ok = buffer_append_replacing(&text, span_of(OVERSIZED[_i].item), span_of("#"),
                                     span_of(number), &error);
    }
    assert_ok(ok && buffer_append(&text, span_of(OVERSIZED[_i].tail), &error) &&
                  buffer_append(&text, (Span){"", 1}, &error),
              error);
    AUTO_FREE char *contents = with_quotes(text.data);
    folder_write(OVERSIZED[_i].name, contents, strlen(contents));
    assert_refused(GPT2, OVERSIZED[_i].message);
}
END_TEST

START_TEST(does_not_wait_for_a_pipe) {
    folder_make_pipe(_i ? "tokenizer.json" : "tokenizer_config.json");
    assert_refused(GPT2, "not a regular file");
}
END_TEST

static const struct {
    const char *file, *beside, *default_class;
} WHOLE_FILES[] = {
    {"gpt2/tokenizer.json", NULL, GPT2},
    {"m2m100/vocab.json", "m2m100/sentencepiece.bpe.model", NULL},
    {"m2m100/sentencepiece.bpe.model", "m2m100/vocab.json", NULL},
    {"m2m100/sentencepiece.bpe.model", NULL, NULL},
    {"madlad/tokenizer.json", NULL, T5},
    {"madlad/spiece.model", NULL, T5},
    {"llama/tokenizer.json", NULL, LLAMA},
    {"marian/source.spm", "marian/vocab.json", "MarianTokenizer"},
};

START_TEST(refuses_a_file_cut_short) {
    size_t bytes;
    AUTO_FREE char *contents = fixture_bytes(WHOLE_FILES[_i].file, &bytes);
    const char *name = basename(WHOLE_FILES[_i].file);
    if (WHOLE_FILES[_i].beside)
        folder_copy(WHOLE_FILES[_i].beside);
    for (size_t kept = 0; kept + 1 < bytes; kept += 1 + kept / 8) {
        folder_write(name, contents, kept);
        assert_refused(WHOLE_FILES[_i].default_class, name);
    }
}
END_TEST

/* One rule, for "a". Its unit has the label, the has-value bit and the way to its value. */
enum { TRIE_UNITS = 256, ROOT = 1, LEAF = 2, RULE = ROOT ^ 'a' };
#define LEADS_TO(from, node) ('a' | 0x100u | (uint32_t)((from) ^ (node)) << 10)

static const struct {
    uint32_t index, unit;
    const char *message;
} TRIE_DAMAGE[] = {
    {0, TRIE_UNITS << 10, "leads outside"},
    {RULE, LEADS_TO(RULE, TRIE_UNITS), "leads outside"},
    {LEAF ^ 'a', LEADS_TO(LEAF ^ 'a', LEAF), "keys may have at most 32 bytes"},
    {LEAF, 24, "has no replacement"},
    {LEAF, 1, "has no replacement"}, /* inside a character */
    {LEAF, 4, "at most 16 times longer"},
};

START_TEST(refuses_a_damaged_trie) {
    struct {
        uint32_t trie_bytes, units[TRIE_UNITS];
        char replacements[24];
    } blob = {sizeof blob.units, {ROOT << 10}, "\u2581\0seventeen letters"};
    for (size_t i = 1; i < TRIE_UNITS; i++)
        blob.units[i] = i == RULE ? LEADS_TO(RULE, LEAF) : 1u << 31; /* the value 0 */
    Charsmap whole = {0}, damaged = {0};
    AUTO_BUFFER text = {0};
    assert_ok(charsmap_load(&whole, (Span){(char *)&blob, sizeof blob}, &error), error);
    assert_ok(charsmap_normalize(&whole, span_of("bab"), &text, &error), error);
    ck_assert(span_equal(buffer_span(&text), span_of("b\u2581b")));
    blob.units[TRIE_DAMAGE[_i].index] = TRIE_DAMAGE[_i].unit;
    assert_fails(charsmap_load(&damaged, (Span){(char *)&blob, sizeof blob}, &error), error,
                 STATUS_INVALID, TRIE_DAMAGE[_i].message);
    charsmap_free(&whole);
    charsmap_free(&damaged);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("tokenizer files");
    TCase *tests = test_add_case(suite, "refusals");
    tcase_add_checked_fixture(tests, folder_create, folder_remove);
    tcase_add_loop_test(tests, refuses_a_changed_tokenizer_json, 0, COUNT_OF(PATCHES));
    tcase_add_loop_test(tests, refuses_a_bad_file, 0, COUNT_OF(FILES));
    tcase_add_test(tests, refuses_what_a_unigram_model_cannot_have);
    tcase_add_loop_test(tests, refuses_what_is_past_a_limit, 0, COUNT_OF(OVERSIZED));
    tcase_add_loop_test(tests, does_not_wait_for_a_pipe, 0, 2);
    tcase_add_test(tests, names_the_missing_file);
    tcase_add_loop_test(tests, refuses_a_file_cut_short, 0, COUNT_OF(WHOLE_FILES));
    tcase_add_loop_test(tests, refuses_a_damaged_trie, 0, COUNT_OF(TRIE_DAMAGE));
    return suite;
}
