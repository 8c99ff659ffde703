#include "base/memory.h"
#include "base/random.h"
#include "runtime/text/long_text.h"
#include "tests/support/test.h"
#include "tests/tokenizer/folder.h"

enum { END = 1 << 20, TEXT_BYTES = 2 * LONG_TEXT_STRETCH_BYTES + 999 };

static const char *const FAMILIES[] = {"gpt2", "llama", "qwen2"};

/* The second has no spaces, as Chinese has none. */
static const char *const PIECES[][8] = {
    {"dolu", " sadu", " hiwe", ".\n", "\n\n", "  ", "'s", "<|endoftext|>"},
    {"dolu", "sadu", "\u4e2d", "\u6587", "\u3002", "\uff0c", "12", "sebu"},
};

START_TEST(stretches_give_the_tokens_of_the_whole) {
    Error error;
    Tokenizer *tokenizer = fixture_open(FAMILIES[_i % 3], NULL);
    LongText *document = long_text_create(tokenizer, END, &error);
    AUTO_FREE char *text = memory_alloc(TEXT_BYTES + 16, 1, &error);
    assert_ok(document && text, error);
    TokenList found = {0}, whole = {0};
    char *end = text;
    bool ok = true;
    for (uint64_t i = 0; ok && end < text + TEXT_BYTES; i++) {
        const char *piece = PIECES[_i / 3][random_bits(_i, i) % 8];
        end = stpcpy(end, piece);
        ok = long_text_add(document, (LayerspanText){piece, strlen(piece)}, false, &found, &error);
    }
    assert_ok(ok, error);
    ck_assert_uint_gt(found.count, 0);
    /* An empty document adds nothing, and the one after it starts afresh. */
    assert_ok(long_text_add(document, (LayerspanText){0}, true, &found, &error) &&
                  long_text_add(document, (LayerspanText){0}, true, &found, &error) &&
                  long_text_add(document, (LayerspanText){"dolu", 4}, true, &found, &error),
              error);
    assert_ok(encode_raw(tokenizer, text, end - text, -1, &whole, &error) &&
                  token_list_push(&whole, END, &error) &&
                  encode_raw(tokenizer, "dolu", 4, -1, &whole, &error) &&
                  token_list_push(&whole, END, &error),
              error);
    ck_assert_uint_eq(found.count, whole.count);
    ck_assert_int_eq(memcmp(found.ids, whole.ids, whole.count * sizeof *whole.ids), 0);
    free(found.ids);
    free(whole.ids);
    long_text_destroy(document);
    tokenizer_close(tokenizer);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("long text");
    tcase_add_loop_test(test_add_case(suite, "long text"), stretches_give_the_tokens_of_the_whole,
                        0, 6);
    return suite;
}
