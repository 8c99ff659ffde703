/* Words, byte pieces and settled text: what the fixtures' small vocabularies do not show. */
#include "base/random.h"
#include "runtime/tokenizer/internal.h"
#include "tests/support/test.h"
#include "tests/tokenizer/folder.h"

static Error error;

/* A bar follows each word that the Split of tokenizers 0.23 gives. */
static const struct {
    const WordPattern *pattern;
    const char *words;
} SPLITS[] = {
    {&GPT2_WORDS, "IT|'|S| it|'s| | 12345|\n|\n|(|a|)| |"},
    {&LLAMA3_WORDS, "IT|'S|o| we|'Ll|o|'ſ|o|'la| '|s|"},
    {&LLAMA3_WORDS, "123|45| |678|½|x|  | |1|"},
    {&QWEN2_WORDS, "1|2|3| |٣|x|"},
    {&LLAMA3_WORDS, "(a|):\r\n\n|   | b| \n \n|c|\td|\t|!| ?!|e|\u00a0f|  |"},
};

START_TEST(words_are_those_of_the_regular_expression) {
    AUTO_BUFFER text = {0};
    AUTO_BUFFER words = {0};
    assert_ok(buffer_append_replacing(&text, span_of(SPLITS[_i].words), span_of("|"), span_of(""),
                                      &error),
              error);
    for (size_t at = 0, bytes; at < text.bytes; at += bytes) {
        bytes = word_pattern_match(SPLITS[_i].pattern, (Span){text.data + at, text.bytes - at});
        assert_ok(buffer_append(&words, (Span){text.data + at, bytes}, &error) &&
                      buffer_append(&words, span_of("|"), &error),
                  error);
    }
    assert_ok(buffer_append(&words, (Span){"", 1}, &error), error);
    ck_assert_str_eq(words.data, SPLITS[_i].words);
}

static Tokenizer *open_described(const json_t *root, const char *class) {
    folder_write_json("tokenizer.json", root, 0);
    Tokenizer *tokenizer = folder_open(class, &error);
    assert_ok(tokenizer, error);
    return tokenizer;
}

/* `pieces` has a bar after each. */
static void assert_pieces(const Tokenizer *tokenizer, const char *text, const char *pieces,
                          UChar32 lost) {
    TokenList tokens = {0}, unknown = {0};
    assert_ok(encode_plain(tokenizer, text, strlen(text), -1, &tokens, &unknown, &error), error);
    AUTO_BUFFER actual = {0};
    for (size_t i = 0; i < tokens.count; i++) {
        Span piece;
        piece.data = tokenizer_piece(tokenizer, tokens.ids[i], &piece.bytes);
        assert_ok(buffer_append(&actual, piece, &error) &&
                      buffer_append(&actual, span_of("|"), &error),
                  error);
    }
    assert_ok(buffer_append(&actual, (Span){"", 1}, &error), error);
    ck_assert_str_eq(actual.data, pieces);
    ck_assert_int_eq(unknown.count ? unknown.ids[0] : 0, lost);
    size_t bytes;
    AUTO_FREE char *decoded = tokenizer_decode(tokenizer, tokens.ids, tokens.count, &bytes, &error);
    if (!lost)
        ck_assert_pstr_eq(decoded, text);
    free(tokens.ids);
    free(unknown.ids);
}

/* As SmolLM2's: digits are split off, and most bytes here have no token. */
START_TEST(digits_come_apart_before_words) {
    json_auto_t *root = json_pack(
        "{s:{s:s, s:[{s:s, s:b}, {s:s}]}, s:{s:s}, s:{s:{s:i, s:i, s:i, s:i, s:i, s:i}, s:[sss]}}",
        "pre_tokenizer", "type", "Sequence", "pretokenizers", "type", "Digits", "individual_digits",
        true, "type", "ByteLevel", "decoder", "type", "ByteLevel", "model", "vocab", "a", 0, "1", 1,
        "Ġ", 2, "ĠĠ", 3, "11", 4, "Ġa", 5, "merges", "Ġ Ġ", "1 1", "Ġ a");
    Tokenizer *tokenizer = open_described(root, "GPT2Tokenizer");
    assert_pieces(tokenizer, "a  11  a", "a|ĠĠ|1|1|Ġ|Ġa|", 0);
    assert_pieces(tokenizer, "aé", "a|", u'é');
    tokenizer_close(tokenizer);
}

/* As MADLAD's, whose tokenizer.json has the pieces but does not set byte_fallback. */
START_TEST(byte_pieces_spell_what_the_vocabulary_lacks) {
    json_auto_t *root = fixture_json("madlad/tokenizer.json");
    json_t *vocab = json_pack("[[si][si][si]]", "<unk>", 0, "<s>", 0, "</s>", 0);
    ck_assert_int_eq(json_object_set_new(json_object_get(root, "model"), "vocab", vocab), 0);
    for (int byte = 0; byte < 256; byte++)
        json_array_append_new(vocab, json_pack("[oi]", json_sprintf("<0x%02X>", byte), 0));
    static const char *const PIECES[] = {"▁", "▁a", "<0x", "41>"};
    for (size_t i = 0; i < COUNT_OF(PIECES); i++)
        json_array_append_new(vocab, json_pack("[si]", PIECES[i], -5));
    Tokenizer *tokenizer = open_described(root, "T5Tokenizer");
    ck_assert_int_eq(tokenizer_unknown_token(tokenizer), -1);
    assert_pieces(tokenizer, "a日 a", "▁a|<0xE6>|<0x97>|<0xA5>|▁a|</s>|", 0);
    assert_pieces(tokenizer, "<0x41>", "▁|<0x|41>|</s>|", 0);
    tokenizer_close(tokenizer);
}

static const struct {
    const char *family, *class, *pieces[11];
} STREAMS[] = {
    {"t5", NULL, {"▁", "'", "▁", "'", "n", "t", "v", "r", "e", "s", "."}},
    {"marian", "MarianTokenizer", {"▁", "'", "▁", "</s>", "n", "t", "v", "r", "e", "s", "."}},
    {"llama", NULL, {"Ġ", "'", "æ", "Ĺ", "¥", "ð", "Ł", "ĺ", "Ģ", "s", "."}},
};

START_TEST(settled_text_never_changes) {
    enum { TOKENS = 8 };
    Tokenizer *tokenizer = fixture_open(STREAMS[_i].family, STREAMS[_i].class);
    for (uint64_t seed = 0; seed < 3000; seed++) {
        int32_t ids[TOKENS];
        for (size_t i = 0; i < TOKENS; i++) {
            const char *piece =
                STREAMS[_i].pieces[random_bits(seed, i) % COUNT_OF(STREAMS->pieces)];
            if ((ids[i] = tokenizer_find_token(tokenizer, piece, strlen(piece))) < 0)
                ck_abort_msg("no piece %s", piece);
        }
        size_t bytes;
        AUTO_FREE char *whole = tokenizer_decode(tokenizer, ids, TOKENS, &bytes, &error);
        for (size_t count = 1; count < TOKENS; count++) {
            AUTO_FREE char *part = tokenizer_decode(tokenizer, ids, count, &bytes, &error);
            if (strncmp(part, whole, tokenizer_settled_bytes(tokenizer, part, bytes)) != 0)
                ck_abort_msg("\"%s\" became \"%s\"", part, whole);
        }
    }
    ck_assert_uint_eq(tokenizer_settled_bytes(tokenizer, "we ran", 6), 6);
    tokenizer_close(tokenizer);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("pieces");
    TCase *tests = test_add_case(suite, "pieces");
    tcase_add_checked_fixture(tests, folder_create, folder_remove);
    tcase_add_loop_test(tests, words_are_those_of_the_regular_expression, 0, COUNT_OF(SPLITS));
    tcase_add_test(tests, digits_come_apart_before_words);
    tcase_add_test(tests, byte_pieces_spell_what_the_vocabulary_lacks);
    tcase_add_loop_test(tests, settled_text_never_changes, 0, COUNT_OF(STREAMS));
    return suite;
}
