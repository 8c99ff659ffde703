#include "runtime/text/language_names.h"

#include <pthread.h>
#include <stdio.h>
#include <unicode/uldnames.h>
#include <unicode/uloc.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#include "base/json.h"
#include "runtime/text/characters.h"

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

static LanguageName name_of_units(const UChar *units, int32_t count, UErrorCode status) {
    LanguageName name = {0};
    u_strToUTF8(name.text, sizeof name.text - 1, NULL, units, count, &status);
    return U_SUCCESS(status) ? name : (LanguageName){0};
}

typedef int32_t Display(const char *, const char *, UChar *, int32_t, UErrorCode *);

static LanguageName displayed(Display *display, const char *locale, const char *in_locale) {
    UChar units[NAME_UNITS];
    UErrorCode status = U_ZERO_ERROR;
    int32_t count = display(locale, in_locale, units, NAME_UNITS, &status);
    return name_of_units(units, count, status);
}

LanguageName language_name_in_english(const LanguageTag *tag) {
    LanguageTag bare = *tag;
    *bare.script = '\0';
    LanguageName name = displayed(uloc_getDisplayLanguage, tag->language, "en");
    for (size_t i = 0; i < COUNT_OF(OWN_NAMES); i++)
        if (strcmp(OWN_NAMES[i][0], language_tag_text(&bare).text) == 0)
            snprintf(name.text, sizeof name.text, "%s", OWN_NAMES[i][1]);
    if (strcmp(name.text, tag->language) == 0)
        return (LanguageName){0};
    if (*tag->script) {
        LanguageName script = displayed(uloc_getDisplayScript, language_tag_text(tag).text, "en");
        char *han = strstr(script.text, " Han"); /* "Simplified Han" is "Simplified" in a name */
        size_t bytes = strlen(name.text);
        snprintf(name.text + bytes, sizeof name.text - bytes, " (%.*s)",
                 han ? (int)(han - script.text) : 40, script.text);
    }
    return name;
}

static LanguageName dialect_name(const char *locale, const char *in_locale) {
    UChar units[NAME_UNITS];
    UErrorCode status = U_ZERO_ERROR;
    ULocaleDisplayNames *names = uldn_open(in_locale, ULDN_DIALECT_NAMES, &status);
    int32_t count = uldn_localeDisplayName(names, locale, units, NAME_UNITS, &status);
    uldn_close(names);
    return name_of_units(units, count, status);
}

/* For a locale without data, ICU would answer in the process's language. */
LanguageName language_name_in_itself(const LanguageTag *tag) {
    char locale[ULOC_FULLNAME_CAPACITY] = "";
    UErrorCode status = U_ZERO_ERROR;
    uloc_getName(language_tag_text(tag).text, locale, sizeof locale - 1, &status);
    for (int32_t i = 0; i < uloc_countAvailable(); i++)
        if (strcmp(uloc_getAvailable(i), locale) == 0)
            return dialect_name(locale, locale);
    return (LanguageName){0};
}

/* Words in lower case without Latin accents, with one space between. Empty if it is too long. */
static LanguageName folded(const char *name) {
    UChar given[NAME_UNITS], lowered[NAME_UNITS], units[NAME_UNITS];
    UErrorCode status = U_ZERO_ERROR;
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
    return name_of_units(units, kept - (kept > 0 && units[kept - 1] == ' '), status);
}

/* The first meaning of a name stands. */
static bool add(json_t *index, const char *name, const char *meaning) {
    LanguageName key = folded(name);
    return !*key.text || json_object_get(index, key.text) ||
           json_object_set_new(index, key.text, json_string(meaning)) == 0;
}

static bool add_languages(json_t *index) {
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(OWN_NAMES); i++)
        ok = ok && add(index, OWN_NAMES[i][1], OWN_NAMES[i][0]);
    for (size_t i = 0; i < COUNT_OF(OTHER_NAMES); i++)
        ok = ok && add(index, OTHER_NAMES[i][1], OTHER_NAMES[i][0]);
    for (const char *const *code = uloc_getISOLanguages(); *code; code++)
        ok = ok && add(index, displayed(uloc_getDisplayLanguage, *code, "en").text, *code);
    for (int32_t i = 0; i < uloc_countAvailable(); i++) {
        const char *locale = uloc_getAvailable(i);
        ok = ok && add(index, dialect_name(locale, "en").text, locale) &&
             add(index, dialect_name(locale, locale).text, locale);
    }
    return ok;
}

static bool add_qualifier(json_t *index, Display *display, const char *subtag) {
    char locale[16];
    snprintf(locale, sizeof locale, "und_%s", subtag);
    return add(index, displayed(display, locale, "en").text, subtag);
}

static bool add_qualifiers(json_t *index) {
    bool ok = add(index, "Simplified", "Hans") && add(index, "Traditional", "Hant");
    for (int script = 0; script <= u_getIntPropertyMaxValue(UCHAR_SCRIPT); script++)
        ok = ok && add_qualifier(index, uloc_getDisplayScript, uscript_getShortName(script));
    for (const char *const *country = uloc_getISOCountries(); *country; country++)
        ok = ok && add_qualifier(index, uloc_getDisplayCountry, *country);
    return ok;
}

static void load_names(void) {
    json_auto_t *new_languages = json_object();
    json_auto_t *new_qualifiers = json_object();
    if (add_languages(new_languages) && add_qualifiers(new_qualifiers)) {
        languages = json_incref(new_languages);
        qualifiers = json_incref(new_qualifiers);
    }
}

bool language_names_load(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_names);
    return languages || memory_exhausted(error);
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

bool language_name_parse(const char *name, LanguageTag *tag) {
    LanguageName key = folded(name);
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
