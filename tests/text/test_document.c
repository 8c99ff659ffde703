/* Segments' tokens, their limits, and putting translations back. */
#include <pthread.h>
#include <unicode/uchar.h>

#include "base/random.h"
#include "runtime/text/document.h"
#include "runtime/tokenizer/text.h"
#include "tests/support/test.h"
#include "tests/tokenizer/folder.h"

static Error error;
static Tokenizer *nllb, *m2m100, *gpt2;

static void open_tokenizers(void) {
    nllb = fixture_open("nllb", NULL);
    m2m100 = fixture_open("m2m100", NULL);
    gpt2 = fixture_open("gpt2", "GPT2Tokenizer");
}

static void close_tokenizers(void) {
    tokenizer_close(nllb);
    tokenizer_close(m2m100);
    tokenizer_close(gpt2);
}

static Splitting usual(const Tokenizer *tokenizer) {
    return (Splitting){tokenizer, -1, "en", true, 250};
}

static Document split(Splitting splitting, Span text) {
    Document document = {0};
    Error own;
    assert_ok(document_split(&document, &splitting, (LayerspanText){text.data, text.bytes}, &own),
              own);
    return document;
}

/* The text must have the tokens that the raw path gives `same`. */
static void assert_read_as(const Tokenizer *tokenizer, const char *text, const char *same) {
    Splitting splitting = usual(tokenizer);
    splitting.sentences = false;
    Document document = split(splitting, span_of(text));
    TokenList expected = {0};
    assert_ok(encode_raw(tokenizer, same, strlen(same), -1, &expected, &error), error);
    ck_assert_msg(document.tokens.count == expected.count &&
                      !memcmp(document.tokens.ids, expected.ids, expected.count * sizeof(int32_t)),
                  "\"%s\" is not read as \"%s\"", text, same);
    free(expected.ids);
    document_release(&document);
}

START_TEST(only_nllb_has_its_punctuation_normalised) {
    assert_read_as(nllb, "it’s ‘so’… so ; so\u00A0!", "it's 'so'... so; so!");
    assert_read_as(m2m100, "it’s so ; so", "it’s so ; so");
}

START_TEST(special_tokens_in_text_are_spelled_out) {
    static const char *const TEXTS[] = {"<s>", "<pad>", "<unk>", "<mask>", "__fr__", "zho_Hans"};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        const Tokenizer *tokenizer = _i ? m2m100 : nllb;
        Document document = split(usual(tokenizer), span_of(TEXTS[i]));
        size_t bytes;
        AUTO_FREE char *decoded =
            tokenizer_decode(tokenizer, document.tokens.ids, document.tokens.count, &bytes, &error);
        ck_assert_pstr_eq(decoded, TEXTS[i]);
        document_release(&document);
    }
}

START_TEST(unreadable_characters_are_listed) {
    static const char *const CASES[][2] = {
        {"so 😀 so", "😀 (U+1F600)"},
        {"so😀☃😀 so ☃.\nso\uE000\u20DD", "😀 (U+1F600), ☃ (U+2603), U+E000, U+20DD"},
        {"αβγδεζηθικ", "α (U+03B1), β (U+03B2), γ (U+03B3), δ (U+03B4), ε (U+03B5), ζ (U+03B6), "
                       "η (U+03B7), θ (U+03B8) and 2 more"},
        {"e\u0301 so\n😀", NULL}, /* composed, and copied */
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Document document = split(usual(_i ? m2m100 : nllb), span_of(CASES[i][0]));
        ck_assert_pstr_eq(document.unreadable, CASES[i][1]);
        document_release(&document);
    }
}

START_TEST(what_the_model_would_lose_is_copied) {
    static const struct {
        const char *text, *translated;
        bool warns;
    } CASES[] = {
        {"so 😀", "X 😀"},
        {"🇫🇷 so👍🏽 👩‍👧\nso", "🇫🇷 X👍🏽 👩‍👧\nX"},
        {"☃ so 😀 so", "☃ X", true},
        {"So. Αβγ 12! So.", "X Αβγ 12! X", true},
        {"αβγ so", "X", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Document document = split(usual(_i ? m2m100 : nllb), span_of(CASES[i].text));
        Assembly assembly = {0};
        while (assembly.segments < document.segment_count)
            assert_ok(document_write_segment(&document, (LayerspanText){"X", 1}, &assembly, &error),
                      error);
        assert_ok(document_write_end(&document, &assembly, &error), error);
        ck_assert_str_eq(assembly.data, CASES[i].translated);
        ck_assert_int_eq(document.unreadable != NULL, CASES[i].warns);
        free(assembly.data);
        document_release(&document);
    }
}

START_TEST(what_cannot_be_split_is_refused) {
    Document document = {0};
    Splitting splitting = usual(nllb);
    assert_fails(document_split(&document, &splitting, (LayerspanText){"a\n1\xFF", 4}, &error),
                 error, STATUS_INVALID, "byte 4 is 0xff");
    document_release(&document);
    splitting.max_tokens = 8; /* and this ligature is four words */
    assert_fails(document_split(&document, &splitting, (LayerspanText){"\uFDFA", 3}, &error), error,
                 STATUS_INVALID, "U+FDFA");
    document_release(&document);
}

static const struct {
    const char *source, *translations[2], *expected;
} ASSEMBLIES[] = {
    {" One.  Two.\r\n", {"Un.", "Deux."}, " Un.  Deux.\r\n"},
    {"下雨了。好。", {"Il pleut.", "Bien."}, "Il pleut. Bien."},
    {"下雨了。好。", {"비가 온다.", "좋다."}, "비가 온다. 좋다."},
    {"下雨了。好。", {"雨だ。", "OK。"}, "雨だ。OK。"},
    {"下雨了。1！好。", {"Il pleut.", "Bien."}, "Il pleut. 1！Bien."},
    {"One. Two.", {"一。", "二。"}, "一。二。"},
    {"One. \nTwo.", {"一。", "二。"}, "一。 \n二。"},
    {"One.\tTwo.", {"一。", "二。"}, "一。\t二。"},
    {"One. Two.", {"a\nb\u2028c", ""}, "a b c Two."},
};

START_TEST(spacing_follows_the_translation) {
    Document document = split(usual(gpt2), span_of(ASSEMBLIES[_i].source));
    ck_assert_uint_eq(document.segment_count, 2);
    Assembly assembly = {0};
    for (size_t i = 0; i < 2; i++) {
        const char *text = ASSEMBLIES[_i].translations[i];
        assert_ok(document_write_segment(&document, (LayerspanText){text, strlen(text)}, &assembly,
                                         &error),
                  error);
    }
    assert_ok(document_write_end(&document, &assembly, &error), error);
    ck_assert_str_eq(assembly.data, ASSEMBLIES[_i].expected);
    free(assembly.data);
    document_release(&document);
}

static size_t count_if(Span text, bool letters_only) {
    size_t count = 0;
    for (size_t at = 0; at < text.bytes;) {
        UChar32 code = text_next(text, &at);
        count += code >= 0 && (!letters_only || u_isalpha(code));
    }
    return count;
}

/* Check's assertions each cost a write, so these are summed up in one. */
static const char *broken_promise(const Document *document, Splitting splitting, Span text,
                                  Assembly *assembly) {
    Error own;
    size_t end = 0, tokens = 0, letters = 0;
    for (size_t i = 0; i < document->segment_count; i++) {
        Segment segment = document->segments[i];
        Span part = span_slice(text, segment.begin, segment.end);
        if (segment.begin < end || segment.first_token != tokens ||
            text_valid_bytes(part) < part.bytes)
            return "segments are whole characters, in order";
        if (segment.token_count > (size_t)splitting.max_tokens ||
            (splitting.max_chars && count_if(part, false) > (size_t)splitting.max_chars))
            return "segments are within the limits";
        if (count_if(part, true) == 0 || memchr(part.data, '\n', part.bytes))
            return "a segment has a letter and no line break";
        if (!document_write_segment(document, (LayerspanText){part.data, part.bytes}, assembly,
                                    &own))
            return "segments can be written";
        end = segment.end;
        tokens += segment.token_count;
        letters += count_if(part, true);
    }
    if ((!document->unreadable && letters != count_if(text, true)) ||
        tokens != document->tokens.count)
        return "every token and readable letter is in one segment";
    if (!document_write_end(document, assembly, &own) ||
        !span_equal((Span){assembly->data, assembly->bytes}, text))
        return "the identity translation gives the text back";
    return NULL;
}

static void check_promises(Splitting splitting, Span text) {
    Document document = split(splitting, text);
    Assembly assembly = {0};
    const char *broken = broken_promise(&document, splitting, text, &assembly);
    ck_assert_msg(!broken, "untrue for \"%.*s\": %s", SPAN_SHOWN(text), broken);
    free(assembly.data);
    document_release(&document);
}

static void *check_random_texts(void *seed_address) {
    static const char *const PARTS[] = {
        "so",     "Seti",   "kerü",   "Dr",     "J",      "a",      "1",  "2018", "г",
        "下雨",   "と",     "ไทย",    "ครับ",    "ང་",     "ሰ",      "א",  "가",   "😀",
        "</s>",   " ",      " ",      " ",      ". ",     ". ",     ".",  "...",  "…",
        "!",      "? ",     ",",      ";",      ":",      "\"",     "'",  "“",    "”",
        "«",      " »",     "(",      ")",      "[",      "]",      "-",  "—",    "*",
        "|",      "。",     "，",     "།",      "។",      "፡",      "\n", "\r\n", "\t",
        "\u2028", "\u00A0", "\u3000", "\u200B", "\u200D", "\u0301", ""};
    static const char *const CODES[] = {"eng_Latn", "de", "el", "rus_Cyrl", "not a code"};
    uint64_t seed = *(uint64_t *)seed_address, draws = 0;
    Error own;
    for (int round = 0; round < 500; round++) {
        AUTO_BUFFER text = {0};
        bool ok = true;
        for (uint64_t left = random_bits(seed, draws++) % 120; left > 0; left--) {
            const char *part = PARTS[random_bits(seed, draws++) % COUNT_OF(PARTS)];
            ok = ok && buffer_append(&text, *part ? span_of(part) : (Span){"", 1}, &own);
        }
        assert_ok(ok, own);
        Splitting splitting = {round % 4 == 3 ? gpt2
                               : round % 2    ? nllb
                                              : m2m100,
                               -1, CODES[round % 5], round % 3 != 0};
        splitting.max_tokens = 8 + random_bits(seed, draws++) % 30;
        splitting.max_chars = round % 7 < 3 ? 1 + random_bits(seed, draws++) % 30 : 0;
        check_promises(splitting, buffer_span(&text));
    }
    return NULL;
}

START_TEST(random_texts_keep_the_promises_on_many_threads) {
    uint64_t seeds[] = {1, 2, 3, 4};
    pthread_t threads[COUNT_OF(seeds)];
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, check_random_texts, &seeds[i]), 0);
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
}

static const char *const REPEATED[] = {"seti", "seti ", "So. ", ".!?", "a\n", "ภาษาไทย", "\u0301"};

START_TEST(huge_texts_keep_the_promises) {
    AUTO_BUFFER text = {0};
    bool ok = buffer_append(&text, span_of("a"), &error);
    while (ok && text.bytes < 256 * KIB)
        ok = buffer_append(&text, span_of(REPEATED[_i]), &error);
    assert_ok(ok, error);
    check_promises(usual(nllb), buffer_span(&text));
}

Suite *test_suite(void) {
    Suite *suite = suite_create("document");
    TCase *tests = test_add_case(suite, "document");
    tcase_add_checked_fixture(tests, open_tokenizers, close_tokenizers);
    tcase_add_test(tests, only_nllb_has_its_punctuation_normalised);
    tcase_add_loop_test(tests, special_tokens_in_text_are_spelled_out, 0, 2);
    tcase_add_loop_test(tests, unreadable_characters_are_listed, 0, 2);
    tcase_add_loop_test(tests, what_the_model_would_lose_is_copied, 0, 2);
    tcase_add_test(tests, what_cannot_be_split_is_refused);
    tcase_add_loop_test(tests, spacing_follows_the_translation, 0, COUNT_OF(ASSEMBLIES));
    tcase_add_test(tests, random_texts_keep_the_promises_on_many_threads);
    tcase_add_loop_test(tests, huge_texts_keep_the_promises, 0, COUNT_OF(REPEATED));
    return suite;
}
