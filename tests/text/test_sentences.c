/* Where sentences end. Each case is a text with its segments in ⟦ ⟧. */
#include <stdio.h>

#include "runtime/text/document.h"
#include "runtime/tokenizer/text.h"
#include "tests/support/test.h"
#include "tests/tokenizer/folder.h"

typedef struct {
    const char *code, *marked;
} Case;

static const Case LAYOUTS[] = {
    {"eng_Latn", ""},
    {"eng_Latn", " \t\u00A0\u3000\u200B\uFEFF\r\n\n"},
    {"eng_Latn", "\uFEFF  ⟦One⟧\u00A0\r\n\r\n\t⟦two⟧\u200B\u200D\n"},
    {"eng_Latn", "⟦a⟧\v⟦b⟧\f⟦c⟧\r⟦d⟧\xC2\x85⟦e⟧\u2028⟦f⟧\u2029⟦g⟧"},
    {"eng_Latn", "12\n00:00:01,000 --> 00:00:02,500\n⟦Hello.⟧\n-----\n😀 ℹ️"},
    {"eng_Latn", "⟦Name⟧\t42\t⟦Home town⟧"},
    {"eng_Latn", "1. ⟦Open it.⟧\n2. ⟦close it⟧\n  - ⟦Item⟧\n> ## ⟦Title⟧\n⟦-5 is cold⟧"},
    {"mal_Mlym", "⟦അവന്\u200D⟧ "},
};

static const Case SENTENCES[] = {
    {"eng_Latn", "⟦It rained.⟧ ⟦We stayed in.⟧  ⟦Nobody called.⟧"},
    {"eng_Latn", "⟦it rained.⟧ ⟦we stayed in.⟧ ⟦why?⟧ ⟦ask dr. smith.⟧"},
    {"eng_Latn", "⟦It rained.⟧ ⟦we stayed in.⟧"},
    {"eng_Latn", "⟦J. K. Rowling met Dr. Smith and Capt. Ward of the U.S. Army.⟧ ⟦Good.⟧"},
    {"eng_Latn", "⟦It is OK.⟧ ⟦Go on.⟧ ⟦Ask Joe.⟧ ⟦Ann lives in the U.S.⟧ ⟦She likes it.⟧"},
    {"eng_Latn", "⟦Take figs, nuts, etc. and approx. 3.5 kg, e.g. Brie, etc.⟧ ⟦Pay later.⟧"},
    {"eng_Latn", "⟦See No. 5 at http://example.com/a.Html?Q=1!B now.⟧ ⟦20 people did.⟧"},
    {"eng_Latn", "⟦\"Why?\" he asked.⟧ ⟦\"No.\"⟧ ⟦(She left.)⟧ ⟦It was John's.⟧ ⟦Yes.⟧"},
    {"eng_Latn", "⟦Well... maybe…⟧ ⟦Or not.[12]⟧ ⟦Note: This; That | Other⟧"},
    {"eng_Latn", "- ⟦Are you ill?⟧ ⟦- Yes.⟧"},
    {"deu_Latn", "⟦Am 3. Oktober kam z. B. Prof. Weiß.⟧ ⟦„Gut.“⟧ ⟦Es stand 1:0.⟧ ⟦»So.«⟧ ⟦Ja.⟧"},
    {"fra_Latn", "⟦« Bonjour ! » dit M. Roy.⟧ ⟦« Vois la mer. »⟧ ⟦Il y en a.⟧ ⟦Oui.⟧"},
    {"swe_Latn", "⟦Dr. He kom kl. 10 i dag.⟧ ⟦Det regnade.⟧ ⟦vi stannade.⟧"},
    {"spa_Latn", "⟦Vino la Sra. Gil.⟧ ⟦¿Cuándo?⟧ ⟦¡Hoy!⟧"},
    {"rus_Cyrl", "⟦А. С. Пушкин жил в г. Москве в 1826 г.⟧ ⟦Почему? — спросил я.⟧ ⟦Так.⟧"},
    {"ell_Grek", "⟦Τι είναι το Linux;⟧ ⟦Ρώτα τον κ. Νίκο\u037E⟧ ⟦Ναι.⟧"},
    {"el", "⟦Πού;⟧ ⟦Εδώ.⟧"},
    {"hye_Armn", "⟦Բարև։⟧ ⟦Ասաց. գնում եմ:⟧ ⟦Լավ։⟧"},
    {"kat_Geor", "⟦წვიმდა.⟧ ⟦სახლში დავრჩით.⟧"},
    {"heb_Hebr", "⟦הוא גר בארה\"ב.⟧ ⟦ראיתי את א. כהן.⟧"},
    {"arb_Arab", "⟦هل جاء د. أحمد؟⟧ ⟦نعم.⟧"},
    {"urd_Arab", "⟦بارش ہوئی۔⟧ ⟦ہم گھر رہے۔⟧"},
    {"hin_Deva", "⟦डॉ. जे. के. शर्मा आए।⟧ ⟦ठीक है.⟧ ⟦वह गया |⟧ ⟦हाँ॥⟧"},
    {"amh_Ethi", "⟦ሰላም፡ነው።⟧⟦ደህና፡፡⟧ ⟦አዎ::⟧ ⟦እሺ⟧"},
    {"bod_Tibt", "⟦ང་དང་། ཁོ་ཡིན།⟧ ⟦ཡག་པོ་རེད། །⟧⟦ལགས་སོ།⟧"},
    {"khm_Khmr", "⟦ខ្ញុំទៅផ្សារ។⟧ ⟦ត្រី សាច់ ។ល។ និងបាយ៕⟧ ⟦បាទ⟧"},
    {"mya_Mymr", "⟦မိုးရွာသည်၊ လေတိုက်သည်။⟧ ⟦အိမ်မှာနေသည်။⟧"},
    {"sat_Beng", "⟦ᱡᱚᱦᱟᱨ ᱾⟧ ⟦ᱦᱮᱸ ᱾⟧"},
    {"tha_Thai", "⟦สวัสดีครับ⟧ ⟦ปี พ.ศ. 2560 ฝนตก และลมแรง⟧"},
    {"zho_Hans", "⟦下雨了。⟧⟦“真的吗？”⟧⟦是3.5度!⟧⟦好。⟧"},
    {"jpn_Jpan", "⟦「雨だ。」と言った。⟧⟦「本当？」⟧⟦はい。⟧"},
    /* The language is not known. */
    {"", "⟦Gen. Lee met Capt. Ward.⟧ ⟦He told me.⟧ ⟦I was 30.⟧ ⟦Then I left.⟧"},
    {"", "⟦Am 3. Oktober kam Dr. Weiß bzw. Frau Alt.⟧ ⟦Es war 1990.⟧ ⟦Gut.⟧"},
    {"", "1. ⟦Πού είναι;⟧ ⟦Εδώ.⟧ ⟦One; Two.⟧ ⟦Он живёт на ул. Мира.⟧ ⟦下雨了。⟧⟦好。⟧"},
    {"kor_Hang", "⟦\"비가 온다.\"라고 말했다.⟧ ⟦네.⟧ ⟦좋다.⟧"},
};

static const struct {
    Case text;
    int max_chars;
} LONG_ONES[] = {
    {{"eng_Latn", "⟦It rained. We stayed in.⟧\n⟦Yes.⟧"}},
    {{"eng_Latn", "⟦one two, three four;⟧ ⟦five six, seven eight nine⟧"}, 40},
    {{"eng_Latn", "⟦one two three,⟧ ⟦four 1,000 five six seven⟧"}, 30},
    {{"eng_Latn", "⟦one two three —⟧ ⟦four, five six seven⟧"}, 30},
    {{"eng_Latn", "⟦aaa bbb ccc⟧ ⟦ddd eee fff⟧"}, 20},
    {{"eng_Latn", "⟦a⟧ ⟦incomprehensibility⟧"}, 20},
    {{"eng_Latn", "⟦e\u0301e\u0301⟧⟦e\u0301e\u0301⟧"}, 5},
    {{"eng_Latn", "⟦a⟧⟦é⟧⟦語⟧"}, 1},
    {{"arb_Arab", "⟦جاء الولد،⟧ ⟦ثم ذهب إلى البيت⟧"}, 20},
    {{"zho_Hans", "⟦今天下雨了，⟧⟦我们都待在家里看书⟧"}, 12},
    {{"tha_Thai", "⟦โรงเรียน⟧⟦มหาวิทยาลัย⟧"}, 14},
};

static Error error;

static void check(Case expected, bool sentences, int max_chars) {
    AUTO_BUFFER half = {0};
    AUTO_BUFFER text = {0};
    assert_ok(
        buffer_append_replacing(&half, span_of(expected.marked), span_of("⟦"), span_of(""),
                                &error) &&
            buffer_append_replacing(&text, buffer_span(&half), span_of("⟧"), span_of(""), &error),
        error);
    Tokenizer *tokenizer = fixture_open("gpt2", "GPT2Tokenizer"); /* which reads every script */
    Splitting splitting = {tokenizer, -1, expected.code, sentences, 250, max_chars};
    Document document = {0};
    assert_ok(document_split(&document, &splitting, (LayerspanText){text.data, text.bytes}, &error),
              error);
    char marked[1024];
    size_t bytes = 0, at = 0;
    for (size_t i = 0; i < document.segment_count; i++) {
        Segment segment = document.segments[i];
        bytes += snprintf(marked + bytes, sizeof marked - bytes, "%.*s⟦%.*s⟧",
                          (int)(segment.begin - at), document.text + at,
                          (int)(segment.end - segment.begin), document.text + segment.begin);
        at = segment.end;
    }
    snprintf(marked + bytes, sizeof marked - bytes, "%s", document.text + at);
    ck_assert_str_eq(marked, expected.marked);
    document_release(&document);
    tokenizer_close(tokenizer);
}

START_TEST(layout_stays_out_of_segments) {
    check(LAYOUTS[_i], true, 0);
}

START_TEST(sentences_end_where_readers_expect) {
    check(SENTENCES[_i], true, 0);
}

START_TEST(long_lines_are_cut_at_the_best_place) {
    check(LONG_ONES[_i].text, false, LONG_ONES[_i].max_chars);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("sentences");
    TCase *tests = test_add_case(suite, "sentences");
    tcase_add_loop_test(tests, layout_stays_out_of_segments, 0, COUNT_OF(LAYOUTS));
    tcase_add_loop_test(tests, sentences_end_where_readers_expect, 0, COUNT_OF(SENTENCES));
    tcase_add_loop_test(tests, long_lines_are_cut_at_the_best_place, 0, COUNT_OF(LONG_ONES));
    return suite;
}
