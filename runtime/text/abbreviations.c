/* CLDR's lists are the ones behind ICU's "ss=standard". They are read here because that filter is
 * all or nothing: it finds no end in "It is OK. She left.", and one in "Dr. Smith". */
#include "runtime/text/abbreviations.h"

#include <stdio.h>
#include <unicode/udata.h>
#include <unicode/ures.h>

#include "base/json.h"
#include "runtime/text/characters.h"
#include "runtime/tokenizer/icu.h"

enum { WORD_BYTES = 48 };

static const char *const CLDR_LANGUAGES[] = {"de", "en", "es", "fr", "it", "pt", "ru"};

/* CLDR's entries that are far more often plain words. */
static const char NOT_ABBREVIATIONS[] =
    "AA AB AD Act All Alt As Ben Bien By CA Cap Card DC Do Ed Ex Gb Go Hat Hz Id In Is Jam Job Joe "
    "Kb Kit Link Long Mart Max Mb OK Ok On Or PC PIN Pro RAM Rol SA So Sol Test To Up "
    "am bull com dez jeu mar mer quart voit";

/* A row without a language is for all. A title is also found with its first letter in lower case.
 */
static const struct {
    const char *language, *titles, *plain;
} OWN[] = {
    {"",
     "Mr Mrs Ms Dr Drs Prof St Sr Sra Srta Mme Mlle Mt vs cf "
     "मि मिस डॉ डा प्रो श्री ए बी सी डी ई एफ जी एच जे के एल एम एन ओ पी आर एस टी यू वी "
     "ડૉ ડો திரு திருமதி எஸ் எம் ஆர் என் எல்",
     "etc Inc Ltd Co Corp Jr al ca approx fig Fig vol Vol nr Nr pp tel Tel min max incl excl"},
    {"en", "Gov Sen Sens Reps Gen Adm Cmdr Cpl Brig Supt Insp Det Pres Hon Fr Ft Messrs v viz",
     "Ave Blvd Rd Bros Calif Fla Mass Apr Jul Oct Mon Tue Tues Wed Thu Thurs dept govt esp est "
     "ft lb lbs oz hr hrs mins sec secs sq yrs ch eq ed eds misc avg ibid resp"},
    {"de", "bzw ca Hl", "usw"},
    {"fr", "Me Mgr Pr Ste", "env ex chap"},
    {"es", "EE Gral Ing Sto Ud Uds", "UU aprox pág núm"},
    {"it", "Sig Dott Avv Ing", "ecc"},
    {"nl", "Dhr Mevr Mw Ir Ing bijv", "enz blz evt"},
    {"pl", "Inż Mgr Ks Gen Płk Św ul im np tzw tj", "itd itp tys godz proc"},
    {"cs", "Ing Mgr Bc MUDr JUDr PhDr Doc Sv např tzv tj", "atd apod mil resp"},
    {"sk", "Ing Mgr Bc MUDr JUDr PhDr Doc Sv napr tzv tj", "atď mil resp"},
    {"tr", "Doç Av Sn Op", "vb Cad Sok Mah"},
    {"id", "Ir Jl Bpk Hj", "dll dsb"},
    {"vi", "TP Tp TS GS PGS ThS BS", ""},
    {"el", "Δρ κκ Αγ", "κλπ εκατ δισ δισεκ σελ δηλ"},
    {"ru", "Проф Акад Св ул им пос см", "гг млн млрд долл коп стр др пр чел мин"},
    {"uk", "Проф Акад Св вул ім див", "рр млн млрд грн тис ін"},
    {"bg", "Проф Доц Св ул бул гр", "млн млрд лв хил др"},
};

static json_t *cldr; /* its keys are like "en Mr."; never changed or freed once loaded */

static bool add_cldr_list(json_t *table, const char *language, Error *error) {
    UErrorCode status = icu_start();
    UResourceBundle *list =
        ures_openDirect(U_ICUDATA_NAME U_TREE_SEPARATOR_STRING "brkitr", language, &status);
    list = ures_getByKey(list, "exceptions", list, &status);
    list = ures_getByKey(list, "SentenceBreak", list, &status);
    bool ok = icu_check(status, error);
    for (int32_t i = 0; ok && i < ures_getSize(list); i++) {
        char word[WORD_BYTES] = "", key[2 * WORD_BYTES];
        int32_t bytes = sizeof word;
        ures_getUTF8StringByIndex(list, i, word, &bytes, true, &status);
        ok = icu_check(status, error) &&
             snprintf(key, sizeof key, "%s %.*s", language, bytes, word) > 0 &&
             (json_object_set_new(table, key, json_true()) == 0 || memory_exhausted(error));
    }
    ures_close(list);
    return ok;
}

static bool load_cldr(Error *error) {
    json_auto_t *table = memory_checked(json_object(), error);
    for (size_t i = 0; table && i < COUNT_OF(CLDR_LANGUAGES); i++)
        if (!add_cldr_list(table, CLDR_LANGUAGES[i], error))
            return false;
    return (cldr = json_incref(table));
}

bool abbreviations_load(Error *error) {
    static atomic_bool loaded;
    return icu_load_once(&loaded, load_cldr, error);
}

static Abbreviation listed(const char *language, Span word) {
    char capitalized[WORD_BYTES + U8_MAX_LENGTH], key[2 * WORD_BYTES];
    size_t rest = 0, bytes = 0;
    UChar32 first = text_next(word, &rest), capital = u_toupper(first);
    U8_APPEND_UNSAFE(capitalized, bytes, capital);
    memcpy(capitalized + bytes, word.data + rest, word.bytes - rest);
    Span title = {capitalized, bytes + word.bytes - rest};
    for (size_t i = 0; i < COUNT_OF(OWN); i++) {
        bool own = !*OWN[i].language || strcmp(OWN[i].language, language) == 0;
        if (!own && *language)
            continue;
        if (words_contain(OWN[i].plain, word))
            return ABBREVIATION_PLAIN;
        /* In lower case, one language's title is often another's word. */
        if (words_contain(OWN[i].titles, word) || (own && words_contain(OWN[i].titles, title)))
            return ABBREVIATION_TITLE;
    }
    snprintf(key, sizeof key, "%s %.*s.", *language ? language : "en", (int)word.bytes, word.data);
    if (!json_object_get(cldr, key) || words_contain(NOT_ABBREVIATIONS, word))
        return ABBREVIATION_NONE;
    /* German gives every noun a capital. */
    return u_isupper(first) || strcmp(language, "de") == 0 ? ABBREVIATION_TITLE
                                                           : ABBREVIATION_PLAIN;
}

/* Whether a word of this one letter is likelier an initial than a sentence's last word. */
static bool is_initial(UChar32 letter) {
    switch (character_script(letter)) {
    case USCRIPT_ARABIC:
    case USCRIPT_BENGALI:
    case USCRIPT_ETHIOPIC:
    case USCRIPT_GREEK:
    case USCRIPT_GURMUKHI:
    case USCRIPT_HEBREW:
    case USCRIPT_KANNADA:
    case USCRIPT_MALAYALAM:
    case USCRIPT_ORIYA:
    case USCRIPT_TAMIL:
    case USCRIPT_TELUGU:
        return true;
    case USCRIPT_CYRILLIC:
        return letter != u'я';
    default:
        return u_isupper(letter);
    }
}

Abbreviation abbreviation_of(const char *language, Span word) {
    if (word.bytes == 0 || word.bytes > WORD_BYTES)
        return ABBREVIATION_NONE;
    size_t last = word.bytes, letters = 0;
    UChar32 letter = 0;
    for (size_t at = last; at > 0 && word.data[at - 1] != '.'; last = at) {
        UChar32 code = text_previous(word, &at);
        if (!character_is_attached(code)) {
            letter = code;
            letters++;
        }
    }
    /* Such as "U.S" and "e.g", but not "example.com" or "2.0". */
    if (letters == 1 && u_isalpha(letter) && (last > 0 || is_initial(letter)))
        return ABBREVIATION_TITLE;
    Abbreviation kind = listed(language, word);
    if (kind == ABBREVIATION_NONE && last > 0 && last < word.bytes)
        kind = listed(language, span_slice(word, last, word.bytes));
    return kind == ABBREVIATION_NONE && letters == 1 && u_islower(letter) ? ABBREVIATION_PLAIN
                                                                          : kind;
}
