#include "runtime/text/language_tags.h"

#include <stdio.h>
#include <string.h>
#include <unicode/uloc.h>
#include <unicode/ures.h>
#include <unicode/ustring.h>

#include "base/json.h"
#include "base/memory.h"
#include "runtime/tokenizer/icu.h"

/* Where checkpoints and their clients differ from CLDR, or its versions from each other. */
static const char *const OWN_ALIASES[][2] = {
    /* Written Norwegian is Bokmål unless it says otherwise. */
    {"no", "nb"},
    {"nor", "nb"},
    /* Not an ISO code, but a checkpoint's. */
    {"ns", "nso"},
    /* CLDR merges these with their neighbours. */
    {"tw", "tw"},
    {"twi", "tw"},
    {"ajp", "ajp"},
    /* Each is the one member of its macrolanguage that models have. */
    {"fuv", "ff"},
    {"kmr", "ku"},
    {"pbt", "ps"},
    {"quy", "qu"}};

static json_t *aliases; /* never changed or freed once loaded */

static bool add_alias(json_t *table, const char *code, const char *meaning, Error *error) {
    return json_object_set_new(table, code, json_string(meaning)) == 0 || memory_exhausted(error);
}

static bool add_cldr_aliases(json_t *table, Error *error) {
    UErrorCode status = icu_start();
    UResourceBundle *list = ures_openDirect(NULL, "metadata", &status), *entry = NULL;
    list = ures_getByKey(list, "alias", list, &status);
    list = ures_getByKey(list, "language", list, &status);
    bool ok = icu_check(status, error);
    while (ok && ures_hasNext(list)) {
        char replacement[ULOC_FULLNAME_CAPACITY] = "";
        int32_t bytes = sizeof replacement - 1;
        entry = ures_getNextResource(list, entry, &status);
        ures_getUTF8StringByKey(entry, "replacement", replacement, &bytes, true, &status);
        ok = icu_check(status, error) && add_alias(table, ures_getKey(entry), replacement, error);
    }
    ures_close(entry);
    ures_close(list);
    return ok;
}

static bool load_aliases(Error *error) {
    json_auto_t *table = memory_checked(json_object(), error);
    bool ok = table && add_cldr_aliases(table, error);
    for (size_t i = 0; ok && i < COUNT_OF(OWN_ALIASES); i++)
        ok = add_alias(table, OWN_ALIASES[i][0], OWN_ALIASES[i][1], error);
    return ok && (aliases = json_incref(table));
}

bool language_tags_load(Error *error) {
    static atomic_bool loaded;
    return icu_load_once(&loaded, load_aliases, error);
}

/* Copies a subtag, with its first `capitals` letters in upper case and the rest in lower. */
static void copy_subtag(char *to, const char *from, size_t bytes, size_t capitals) {
    for (size_t i = 0; i < bytes; i++)
        to[i] = (char)(from[i] <= '9' ? from[i] : i < capitals ? from[i] & ~0x20 : from[i] | 0x20);
    to[bytes] = '\0';
}

/* Takes the next subtag if it has from `least` to `most` letters, or else exactly `digits`. */
static bool take_subtag(const char **text, size_t least, size_t most, size_t digits, char *to,
                        size_t capitals) {
    size_t bytes = 0, letter_count = 0, digit_count = 0;
    for (char byte; (byte = (*text)[bytes]) && byte != '-' && byte != '_'; bytes++) {
        letter_count += (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
        digit_count += byte >= '0' && byte <= '9';
    }
    bool fits = letter_count == bytes ? bytes >= least && bytes <= most
                                      : digit_count == bytes && bytes == digits;
    if (!fits)
        return false;
    copy_subtag(to, *text, bytes, capitals);
    *text += bytes + ((*text)[bytes] && (*text)[bytes + 1]);
    return true;
}

static bool parse_subtags(const char *text, LanguageTag *tag) {
    *tag = (LanguageTag){0};
    if (!take_subtag(&text, 2, 3, 0, tag->written, 0))
        return false;
    take_subtag(&text, 4, 4, 0, tag->script, 1);
    take_subtag(&text, 2, 2, 3, tag->region, 2);
    return !*text;
}

bool language_tag_parse(const char *text, LanguageTag *tag) {
    if (!parse_subtags(text, tag))
        return false;
    const char *alias = json_string_value(json_object_get(aliases, tag->written));
    LanguageTag meant;
    if (!alias || !parse_subtags(alias, &meant))
        meant = *tag;
    memcpy(tag->language, meant.written, sizeof tag->language);
    if (!*tag->script)
        memcpy(tag->script, meant.script, sizeof tag->script);
    if (!*tag->region)
        memcpy(tag->region, meant.region, sizeof tag->region);
    /* Checkpoints call Korean's script Hangul, and Santali's Ol Chiki by mistake Bengali. */
    if (strcmp(tag->script, "Hang") == 0)
        memcpy(tag->script, "Kore", sizeof tag->script);
    if (strcmp(tag->script, "Beng") == 0 && strcmp(tag->language, "sat") == 0)
        memcpy(tag->script, "Olck", sizeof tag->script);
    return true;
}

TagText language_tag_text(const LanguageTag *tag) {
    TagText result;
    snprintf(result.text, sizeof result.text, "%s%s%s%s%s", tag->language, *tag->script ? "-" : "",
             tag->script, *tag->region ? "-" : "", tag->region);
    return result;
}

TagText language_tag_script(const LanguageTag *tag, bool *starved) {
    TagText script = {0};
    if (*tag->script) {
        memcpy(script.text, tag->script, sizeof tag->script);
        return script;
    }
    char likely[ULOC_FULLNAME_CAPACITY] = "";
    UErrorCode status = icu_start();
    uloc_addLikelySubtags(language_tag_text(tag).text, likely, sizeof likely - 1, &status);
    uloc_getScript(likely, script.text, sizeof script.text - 1, &status);
    *starved |= icu_starved(status);
    return script;
}
