#include "runtime/text/language_names.h"

#include <stdio.h>
#include <unicode/uldnames.h>
#include <unicode/uloc.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#include "base/json.h"
#include "runtime/text/characters.h"
#include "runtime/tokenizer/icu.h"

enum { NAME_UNITS = 128 };

/* Languages that some version of CLDR leaves unnamed. */
static const char *const OWN_NAMES[][2] = {
    {"acm", "Mesopotamian Arabic"},
    {"acq", "Ta'izzi-Adeni Arabic"},
    {"ajp", "South Levantine Arabic"},
    {"apc", "North Levantine Arabic"},
    {"ars", "Najdi Arabic"},
    {"azb", "South Azerbaijani"},
    {"cjk", "Chokwe"},
    {"fa-AF", "Dari"},
    {"hne", "Chhattisgarhi"},
    {"kbp", "Kabiyè"},
    {"taq", "Tamasheq"},
};

/* Names that are in wide use, or in the checkpoints' model cards, but are not CLDR's. */
static const char *const OTHER_NAMES[][2] = {
    {"ace", "Achinese"},
    {"ace", "Acehnese"},
    {"az", "Azeri"},
    {"az", "North Azerbaijani"},
    {"bn", "Bengali"},
    {"ckb", "Sorani"},
    {"crh", "Crimean Tatar"},
    {"fa", "Farsi"},
    {"fa", "Western Persian"},
    {"ff", "Fulah"},
    {"ff", "Fula"},
    {"ff", "Nigerian Fulfulde"},
    {"fil", "Tagalog"},
    {"gd", "Gaelic"},
    {"ht", "Haitian"},
    {"id", "Bahasa Indonesia"},
    {"ilo", "Ilocano"},
    {"kac", "Jingpho"},
    {"ku", "Kurmanji"},
    {"ku", "Kurdish"},
    {"ku", "Northern Kurdish"},
    {"ky", "Kirghiz"},
    {"lg", "Luganda"},
    {"lua", "Tshiluba"},
    {"mni", "Meitei"},
    {"ms", "Bahasa Melayu"},
    {"my", "Myanmar"},
    {"nb", "Bokmål"},
    {"nn", "Nynorsk"},
    {"nso", "Sepedi"},
    {"ny", "Chichewa"},
    {"or", "Oriya"},
    {"pa", "Panjabi"},
    {"rn", "Kirundi"},
    {"si", "Sinhalese"},
    {"sl", "Slovene"},
    {"st", "Sesotho"},
    {"tn", "Setswana"},
    {"ug", "Uighur"},
    {"zh", "Mandarin"},
    {"zh", "Mandarin Chinese"},
};

/* From a folded name to a tag, and to the subtag of a script or country. Never changed or freed
 * once loaded. */
static json_t *languages, *qualifiers;

static LanguageName name_of_units(const UChar *units, int32_t count, UErrorCode status,
                                  bool *starved) {
    LanguageName name = {0};
    *starved |= icu_starved(status);
    u_strToUTF8(name.text, sizeof name.text - 1, NULL, units, count, &status);
    return U_SUCCESS(status) ? name : (LanguageName){0};
}

typedef int32_t Display(const char *, const char *, UChar *, int32_t, UErrorCode *);

static LanguageName displayed(Display *display, const char *locale, const char *in_locale,
                              bool *starved) {
    UChar units[NAME_UNITS];
    UErrorCode status = icu_start();
    int32_t count = display(locale, in_locale, units, NAME_UNITS, &status);
    return name_of_units(units, count, status, starved);
}

LanguageName language_name_in_english(const LanguageTag *tag, bool *starved) {
    LanguageTag bare = *tag;
    *bare.script = '\0';
    LanguageName name = displayed(uloc_getDisplayLanguage, tag->language, "en", starved);
    for (size_t i = 0; i < COUNT_OF(OWN_NAMES); i++)
        if (strcmp(OWN_NAMES[i][0], language_tag_text(&bare).text) == 0)
            snprintf(name.text, sizeof name.text, "%s", OWN_NAMES[i][1]);
    if (strcmp(name.text, tag->language) == 0)
        return (LanguageName){0};
    if (*tag->script) {
        LanguageName script =
            displayed(uloc_getDisplayScript, language_tag_text(tag).text, "en", starved);
        char *han = strstr(script.text, " Han"); /* "Simplified Han" is "Simplified" in a name */
        size_t bytes = strlen(name.text);
        snprintf(name.text + bytes, sizeof name.text - bytes, " (%.*s)",
                 han ? (int)(han - script.text) : 40, script.text);
    }
    return name;
}

static LanguageName dialect_name(const char *locale, const char *in_locale, bool *starved) {
    UChar units[NAME_UNITS];
    UErrorCode status = icu_start();
    ULocaleDisplayNames *names = uldn_open(in_locale, ULDN_DIALECT_NAMES, &status);
    int32_t count = uldn_localeDisplayName(names, locale, units, NAME_UNITS, &status);
    uldn_close(names);
    return name_of_units(units, count, status, starved);
}

static int32_t count_locales(bool *starved) {
    int32_t count = uloc_countAvailable(); /* which has no other way to fail */
    *starved |= count == 0;
    return count;
}

/* For a locale without data, ICU would answer in the process's language. */
LanguageName language_name_in_itself(const LanguageTag *tag, bool *starved) {
    char locale[ULOC_FULLNAME_CAPACITY] = "";
    UErrorCode status = icu_start();
    uloc_getName(language_tag_text(tag).text, locale, sizeof locale - 1, &status);
    *starved |= icu_starved(status);
    for (int32_t i = 0, count = count_locales(starved); i < count; i++)
        if (strcmp(uloc_getAvailable(i), locale) == 0)
            return dialect_name(locale, locale, starved);
    return (LanguageName){0};
}

/* Words in lower case without Latin accents, with one space between. Empty if it is too long. */
static LanguageName folded(const char *name, bool *starved) {
    UChar given[NAME_UNITS], lowered[NAME_UNITS], units[NAME_UNITS];
    UErrorCode status = icu_start();
    int32_t count = 0, kept = 0;
    u_strFromUTF8(given, NAME_UNITS, &count, name, -1, &status);
    count = u_strFoldCase(lowered, NAME_UNITS, given, count, U_FOLD_CASE_DEFAULT, &status);
    const UNormalizer2 *decomposition = unorm2_getNFKDInstance(&status);
    count = unorm2_normalize(decomposition, lowered, count, units, NAME_UNITS, &status);
    for (int32_t i = 0; U_SUCCESS(status) && i < count; i++) {
        if (ublock_getCode(units[i]) == UBLOCK_COMBINING_DIACRITICAL_MARKS)
            continue;
        if (!u_ispunct(units[i]) && !u_isUWhiteSpace(units[i]))
            units[kept++] = units[i];
        else if (kept > 0 && units[kept - 1] != ' ')
            units[kept++] = ' ';
    }
    return name_of_units(units, kept - (kept > 0 && units[kept - 1] == ' '), status, starved);
}

typedef struct {
    json_t *meanings;
    bool starved;
} Index;

/* The first meaning of a name stands. */
static void add(Index *index, const char *name, const char *meaning) {
    LanguageName key = folded(name, &index->starved);
    if (*key.text && !json_object_get(index->meanings, key.text))
        index->starved |= json_object_set_new(index->meanings, key.text, json_string(meaning)) != 0;
}

static void add_languages(Index *index) {
    bool *starved = &index->starved;
    for (size_t i = 0; i < COUNT_OF(OWN_NAMES); i++)
        add(index, OWN_NAMES[i][1], OWN_NAMES[i][0]);
    for (size_t i = 0; i < COUNT_OF(OTHER_NAMES); i++)
        add(index, OTHER_NAMES[i][1], OTHER_NAMES[i][0]);
    for (const char *const *code = uloc_getISOLanguages(); *code && !*starved; code++)
        add(index, displayed(uloc_getDisplayLanguage, *code, "en", starved).text, *code);
    for (int32_t i = 0, count = count_locales(starved); i < count && !*starved; i++) {
        const char *locale = uloc_getAvailable(i);
        add(index, dialect_name(locale, "en", starved).text, locale);
        add(index, dialect_name(locale, locale, starved).text, locale);
    }
}

static void add_qualifier(Index *index, Display *display, const char *subtag) {
    char locale[16];
    snprintf(locale, sizeof locale, "und_%s", subtag);
    add(index, displayed(display, locale, "en", &index->starved).text, subtag);
}

static void add_qualifiers(Index *index) {
    add(index, "Simplified", "Hans");
    add(index, "Traditional", "Hant");
    for (int script = 0; script <= u_getIntPropertyMaxValue(UCHAR_SCRIPT); script++)
        add_qualifier(index, uloc_getDisplayScript, uscript_getShortName(script));
    for (const char *const *country = uloc_getISOCountries(); *country; country++)
        add_qualifier(index, uloc_getDisplayCountry, *country);
}

static bool build(json_t **table, void (*fill)(Index *index)) {
    if (*table)
        return true;
    json_auto_t *meanings = json_object();
    Index index = {meanings};
    if (meanings)
        fill(&index);
    return !index.starved && (*table = json_incref(meanings));
}

static bool load_names(Error *error) {
    return (build(&languages, add_languages) && build(&qualifiers, add_qualifiers)) ||
           memory_exhausted(error);
}

bool language_names_load(Error *error) {
    static atomic_bool loaded;
    return icu_load_once(&loaded, load_names, error);
}

static bool parse_qualified(const char *language_name, const char *qualifier_name,
                            LanguageTag *tag) {
    const char *language = json_string_value(json_object_get(languages, language_name));
    const char *qualifier = json_string_value(json_object_get(qualifiers, qualifier_name));
    if (!language || !qualifier)
        return false;
    char text[2 * sizeof(TagText)];
    snprintf(text, sizeof text, "%s-%s", language, qualifier);
    return language_tag_parse(text, tag);
}

bool language_name_parse(const char *name, LanguageTag *tag, bool *starved) {
    LanguageName key = folded(name, starved);
    const char *whole = json_string_value(json_object_get(languages, key.text));
    if (whole)
        return language_tag_parse(whole, tag);
    for (char *space = key.text; (space = strchr(space, ' ')); *space++ = ' ') {
        *space = '\0';
        if (parse_qualified(key.text, space + 1, tag) || parse_qualified(space + 1, key.text, tag))
            return true;
    }
    return false;
}
