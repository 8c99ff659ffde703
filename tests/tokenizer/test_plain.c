/* What tokenizer_encode_plain does beyond Transformers. */
#include "runtime/tokenizer/internal.h"
#include "tests/support/test.h"
#include "tests/tokenizer/folder.h"

/* The results are those of sacremoses 0.2.0, without its rules for numbers and stops after quotes,
 * and with runs of white space as one space. */
static const char *const PUNCTUATED[][2] = {
    {"She said “no”.", "She said \"no\"."},
    {"„So“ ‚ist‘ it’s `a´", "\"So\" 'ist' it's 'a'"},
    {"«\u00A0Oui\u00A0»\u00A0? « Non » !", "\"Oui\"? \" Non \" !"},
    {"1–2—three…", "1-2 - three..."},
    {"a( b )c (d) , e : f ; 5 % x %", "a (b) c (d), e: f; 5% x %"},
    {"10\u00A0000\u00A0cm", "10 000 cm"},
    {"‘‘a’’", "\"a\""},
    {"你好，「世界」。", "你好，「世界」。"},
};

static Error error;

START_TEST(punctuation_is_as_moses_makes_it) {
    AUTO_BUFFER out = {0};
    assert_ok(punctuation_normalize(span_of(PUNCTUATED[_i][0]), &out, &error) &&
                  buffer_append(&out, (Span){"", 1}, &error),
              error);
    ck_assert_str_eq(out.data, PUNCTUATED[_i][1]);
}

START_TEST(a_piece_that_vocab_json_lacks_is_spelled_out) {
    folder_copy("m2m100/sentencepiece.bpe.model");
    size_t bytes;
    AUTO_FREE char *whole = fixture_bytes("m2m100/vocab.json", &bytes);
    AUTO_BUFFER lacking = {0};
    assert_ok(buffer_append_replacing(&lacking, (Span){whole, bytes}, span_of("seti\""),
                                      span_of("other\""), &error),
              error);
    folder_write("vocab.json", lacking.data, lacking.bytes);
    Tokenizer *tokenizer = folder_open(NULL, &error);
    assert_ok(tokenizer, error);
    TokenList raw = {0}, plain = {0}, unknown = {0};
    assert_ok(encode_raw(tokenizer, "seti", 4, -1, &raw, &error), error);
    ck_assert_int_eq(raw.ids[1], tokenizer_unknown_token(tokenizer));
    assert_ok(encode_plain(tokenizer, "seti", 4, -1, &plain, &unknown, &error), error);
    AUTO_FREE char *decoded = tokenizer_decode(tokenizer, plain.ids, plain.count, &bytes, &error);
    ck_assert_pstr_eq(decoded, "seti");
    ck_assert_uint_eq(unknown.count, 0);
    free(raw.ids);
    free(plain.ids);
    tokenizer_close(tokenizer);
}

START_TEST(byte_level_vocabularies_have_no_unknown_token) {
    Tokenizer *tokenizer = fixture_open("gpt2", "GPT2Tokenizer");
    ck_assert_int_eq(tokenizer_unknown_token(tokenizer), -1);
    tokenizer_close(tokenizer);
}

static TokenList encode_parts(const Tokenizer *tokenizer, const InputPart *parts, size_t count) {
    TokenList tokens = {0};
    TokenizerInput input = {parts, count, .language = -1, .bare = true};
    assert_ok(tokenizer_encode_input(tokenizer, &input, &tokens, &error), error);
    return tokens;
}

static const struct {
    const char *family, *class, *special;
} FAMILIES[] = {
    {"gpt2", "GPT2Tokenizer", "<|endoftext|>"},
    {"bart", "BartTokenizer", "</s>"},
    {"t5", NULL, "</s>"},
    {"t5", NULL, "<extra_id_7>"},
    {"madlad", NULL, "</s>"},
    {"mbart", NULL, "fr_XX"},
    {"marian", "MarianTokenizer", "</s>"},
    {"llama", NULL, "<|eot_id|>"},
    {"qwen2", NULL, "<|im_end|>"},
};

START_TEST(a_text_may_be_cut_into_parts_anywhere) {
    Tokenizer *tokenizer = fixture_open(FAMILIES[_i].family, FAMILIES[_i].class);
    Span text = span_of("seti  kalo's 1234 mira\n\n tolu");
    TokenList whole = encode_parts(tokenizer, &(InputPart){text.data, text.bytes}, 1);
    for (size_t at = 0; at <= text.bytes; at++) {
        InputPart parts[] = {{text.data, at}, {text.data + at, text.bytes - at, .plain = true}};
        TokenList joined = encode_parts(tokenizer, parts, 2);
        ck_assert_uint_eq(joined.count, whole.count);
        ck_assert_mem_eq(joined.ids, whole.ids, whole.count * sizeof *whole.ids);
        free(joined.ids);
    }
    free(whole.ids);
    tokenizer_close(tokenizer);
}

START_TEST(special_tokens_count_only_outside_plain_parts) {
    Tokenizer *tokenizer = fixture_open(FAMILIES[_i].family, FAMILIES[_i].class);
    Span special = span_of(FAMILIES[_i].special);
    InputPart parts[] = {{special.data, special.bytes},
                         {special.data, special.bytes, .plain = true},
                         {special.data, 2},
                         {special.data + 2, special.bytes - 2, .plain = true},
                         {special.data, special.bytes}};
    TokenList tokens = encode_parts(tokenizer, parts, COUNT_OF(parts));
    int32_t id = tokenizer_find_token(tokenizer, special.data, special.bytes);
    for (size_t i = 0; i < tokens.count; i++)
        ck_assert_int_eq(tokens.ids[i] == id, i == 0 || i == tokens.count - 1);
    ck_assert_uint_gt(tokens.count, 2);
    free(tokens.ids);
    tokenizer_close(tokenizer);
}

START_TEST(a_leading_tag_counts_only_in_a_marked_up_part) {
    Tokenizer *tokenizer = fixture_open("marian", "MarianTokenizer");
    InputPart parts[] = {{">>fra<< ", 8}, {">>deu<< Hello", 13, .plain = true}};
    TokenList tagged = encode_parts(tokenizer, parts, 2),
              bare = encode_parts(tokenizer, parts + 1, 1);
    ck_assert_int_eq(tagged.ids[0], tokenizer_find_token(tokenizer, ">>fra<<", 7));
    ck_assert_int_ne(bare.ids[0], tokenizer_find_token(tokenizer, ">>deu<<", 7));
    ck_assert_uint_eq(tagged.count, bare.count + 1);
    ck_assert_mem_eq(tagged.ids + 1, bare.ids, bare.count * sizeof *bare.ids);
    free(tagged.ids);
    free(bare.ids);
    tokenizer_close(tokenizer);
}

START_TEST(marian_gets_the_punctuation_of_opus_mt) {
    Tokenizer *tokenizer = fixture_open("marian", "MarianTokenizer");
    Span written = span_of("“It’s” «so»、we say…。no"),
         trained = span_of("\"It's\" «so»,we say.... no");
    TokenList plain = encode_parts(tokenizer, &(InputPart){written.data, written.bytes, true}, 1);
    TokenList expected = encode_parts(tokenizer, &(InputPart){trained.data, trained.bytes}, 1);
    ck_assert_uint_eq(plain.count, expected.count);
    ck_assert_mem_eq(plain.ids, expected.ids, plain.count * sizeof *plain.ids);
    free(plain.ids);
    free(expected.ids);
    tokenizer_close(tokenizer);
}

START_TEST(characters_that_are_lost_are_listed) {
    Tokenizer *tokenizer = fixture_open(FAMILIES[_i].family, FAMILIES[_i].class);
    Span text = span_of("Hello 日本 world");
    TokenList tokens = {0}, unknown = {0};
    assert_ok(encode_plain(tokenizer, text.data, text.bytes, -1, &tokens, &unknown, &error), error);
    size_t bytes, unknown_tokens = 0;
    AUTO_FREE char *decoded = tokenizer_decode(tokenizer, tokens.ids, tokens.count, &bytes, &error);
    assert_ok(decoded, error);
    bool lost = !strstr(decoded, "日本");
    for (size_t i = 0; i < tokens.count; i++)
        unknown_tokens += tokens.ids[i] == tokenizer_unknown_token(tokenizer);
    ck_assert_int_eq(tokenizer_unknown_token(tokenizer) >= 0, lost);
    ck_assert_uint_eq(unknown_tokens, lost);
    ck_assert_uint_eq(unknown.count, lost ? 2 : 0);
    ck_assert(!lost || (unknown.ids[0] == u'日' && unknown.ids[1] == u'本'));
    free(tokens.ids);
    free(unknown.ids);
    tokenizer_close(tokenizer);
}

START_TEST(a_template_file_overrides_the_config) {
    folder_copy("gpt2/tokenizer.json");
    Span config = span_of("{\"chat_template\": \"old\"}");
    folder_write("tokenizer_config.json", config.data, config.bytes);
    folder_write("chat_template.jinja", "new", 3);
    Tokenizer *tokenizer = folder_open("GPT2Tokenizer", &error);
    assert_ok(tokenizer, error);
    ck_assert(json_member_is(tokenizer_config(tokenizer), "chat_template", "new"));
    tokenizer_close(tokenizer);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("plain");
    TCase *tests = test_add_case(suite, "plain");
    tcase_add_checked_fixture(tests, folder_create, folder_remove);
    tcase_add_loop_test(tests, punctuation_is_as_moses_makes_it, 0, COUNT_OF(PUNCTUATED));
    tcase_add_test(tests, a_piece_that_vocab_json_lacks_is_spelled_out);
    tcase_add_test(tests, byte_level_vocabularies_have_no_unknown_token);
    tcase_add_loop_test(tests, a_text_may_be_cut_into_parts_anywhere, 0, COUNT_OF(FAMILIES));
    tcase_add_loop_test(tests, special_tokens_count_only_outside_plain_parts, 0,
                        COUNT_OF(FAMILIES));
    tcase_add_test(tests, a_leading_tag_counts_only_in_a_marked_up_part);
    tcase_add_test(tests, marian_gets_the_punctuation_of_opus_mt);
    tcase_add_loop_test(tests, characters_that_are_lost_are_listed, 0, COUNT_OF(FAMILIES));
    tcase_add_test(tests, a_template_file_overrides_the_config);
    return suite;
}
