#include "runtime/text/languages.h"

#include <limits.h>
#include <stdio.h>

#include "base/suggest.h"
#include "runtime/text/characters.h"
#include "runtime/text/language_names.h"

enum { SHOWN_BYTES = 48, MOST_NEAREST = 3 };

ModelLanguage *languages_add(LanguageList *list, const char *code, Side side, Error *error) {
    size_t at = 0;
    while (at < list->count && strcmp(list->items[at].code, code) != 0)
        at++;
    if (at == list->count) {
        ModelLanguage added = {.token = -1};
        if (!tokenizer_check_language_count(at + 1, error) || !language_tags_load(error) ||
            !memory_reserve(&list->items, &list->capacity, at + 1, sizeof added, error) ||
            !(added.code = memory_printf(error, "%s", code)))
            return NULL;
        if (!language_tag_parse(added.code, &added.tag))
            added.tag = (LanguageTag){0};
        list->items[list->count++] = added;
    }
    list->items[at].serves[side] = true;
    return &list->items[at];
}

void languages_release(LanguageList *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].code);
        free(list->items[i].prefix);
    }
    free(list->items);
}

size_t languages_count(const LanguageList *list, Side side, const ModelLanguage **last) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        count += list->items[i].serves[side];
        if (last && list->items[i].serves[side])
            *last = &list->items[i];
    }
    return count;
}

static int code_letter(char letter) {
    return letter == '-' ? '_' : letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Also takes a code as its token is spelled, such as "__fr__". */
static bool is_code(const char *name, const char *code) {
    const char *affix = strncmp(name, "__", 2) == 0 ? "__" : "";
    for (name += strlen(affix); *code && code_letter(*name) == code_letter(*code); code++)
        name++;
    return !*code && strcmp(name, affix) == 0;
}

/* How well a checkpoint's language serves for the wanted one; 0 if it does not. */
static int fitness(const LanguageTag *wanted, const LanguageTag *offered, bool *starved) {
    if (strcmp(wanted->language, offered->language) != 0)
        return 0;
    TagText script = language_tag_script(wanted, starved);
    TagText offered_script = language_tag_script(offered, starved);
    bool same_script = strcmp(script.text, offered_script.text) == 0;
    if (!same_script && *offered_script.text) {
        /* Only a script that was asked for, outright or through a region, rules one out. */
        LanguageTag bare = *wanted;
        *bare.region = '\0';
        if (*wanted->script || strcmp(script.text, language_tag_script(&bare, starved).text) != 0)
            return 0;
    }
    bool same_region = strcmp(wanted->region, offered->region) == 0;
    if (!same_region && *offered->region)
        return 0;
    /* Of two that are otherwise alike, the one that states its script is surer to use it. */
    return 1 + (same_script && *offered->script) + 2 * same_region +
           4 * (strcmp(wanted->written, offered->written) == 0 && same_region) + 8 * same_script;
}

/* How many languages fit best. */
static int find_tag(const LanguageList *list, Side side, const LanguageTag *wanted,
                    const ModelLanguage **found, bool *starved) {
    int best = 0, count = 0;
    for (size_t i = 0; i < list->count; i++) {
        int fit = list->items[i].serves[side] ? fitness(wanted, &list->items[i].tag, starved) : 0;
        count += fit > 0 && fit == best;
        if (fit > best) {
            best = fit;
            count = 1;
            *found = &list->items[i];
        }
    }
    return count;
}

LanguageLabel languages_quote(const char *name) {
    LanguageLabel result = {"\""};
    Span text = {name, strnlen(name, 2 * (size_t)SHOWN_BYTES)};
    size_t at = 0, bytes = 1;
    while (at < text.bytes && at < SHOWN_BYTES) {
        UChar32 code = text_next(text, &at);
        if (code < 0 || code == '"' || !u_isprint(code) || character_breaks_line(code))
            code = '?';
        U8_APPEND_UNSAFE(result.text, bytes, code);
    }
    snprintf(result.text + bytes, sizeof result.text - bytes, "%s\"", at < text.bytes ? "..." : "");
    return result;
}

/* How close two languages are: 2 if one, and 1 if their names share a first or last word. */
static int kinship(const LanguageTag *a, const char *a_name, const LanguageTag *b,
                   const char *b_name) {
    if (*a->language && strcmp(a->language, b->language) == 0)
        return 2;
    Span family = span_of(b_name), member = span_of(a_name);
    Span first_word = {b_name, strcspn(b_name, " ")};
    return family.bytes > 0 &&
           (span_starts_with(member, first_word) || span_ends_with(member, family));
}

/* For refusals, which can do without it. */
static LanguageName bare_name(LanguageTag tag) {
    bool starved = false;
    *tag.script = '\0';
    LanguageName name =
        *tag.language ? language_name_in_english(&tag, &starved) : (LanguageName){0};
    return starved ? (LanguageName){0} : name;
}

LanguageLabel languages_label(const ModelLanguage *language) {
    LanguageLabel label = languages_quote(language->code);
    LanguageName name = bare_name(language->tag);
    size_t bytes = strlen(label.text);
    if (*name.text)
        snprintf(label.text + bytes, sizeof label.text - bytes, " (%s)", name.text);
    return label;
}

/* Names the codes of the same language, or else of its family, or else the one that is spelled
 * most alike. Each comes with its name, since near codes can be far languages. */
static void refuse(const LanguageList *list, Side side, const char *name, const LanguageTag *wanted,
                   bool ambiguous, Error *error) {
    LanguageName wanted_name = bare_name(*wanted);
    char nearest[MOST_NEAREST * (sizeof(LanguageLabel) + 4)] = "";
    int best = INT_MIN, count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const ModelLanguage *offered = &list->items[i];
        if (!offered->serves[side])
            continue;
        LanguageName offered_name = bare_name(offered->tag);
        Suggestion spelling = {name};
        suggest_offer(&spelling, offered->code);
        if (*offered_name.text)
            suggest_offer(&spelling, offered_name.text);
        int kin = kinship(wanted, wanted_name.text, &offered->tag, offered_name.text);
        int nearness = kin > 0 ? kin : -spelling.distance;
        if (nearness > best) {
            best = nearness;
            count = 0;
        }
        if (nearness < best || count == MOST_NEAREST)
            continue;
        size_t bytes = count++ > 0 ? strlen(nearest) : 0;
        snprintf(nearest + bytes, sizeof nearest - bytes, "%s%s", bytes ? " or " : "",
                 languages_label(offered).text);
    }
    error_format(error, STATUS_INVALID, "%s language %s; did you mean %s?",
                 ambiguous           ? "ambiguous"
                 : *wanted_name.text ? "this model lacks the"
                                     : "unknown",
                 languages_quote(name).text, nearest);
}

/* The tag is empty for a name that is not understood. */
static bool read_name(const char *name, LanguageTag *tag, Error *error) {
    if (!language_tags_load(error))
        return false;
    if (language_tag_parse(name, tag))
        return true;
    if (!language_names_load(error))
        return false;
    bool starved = false;
    if (!language_name_parse(name, tag, &starved))
        *tag = (LanguageTag){0};
    return !starved || memory_exhausted(error);
}

bool languages_parse(const char *name, LanguageTag *tag, Error *error) {
    return read_name(name, tag, error) &&
           (*tag->language ||
            error_set(error, STATUS_INVALID, "unknown language %s", languages_quote(name).text));
}

const ModelLanguage *languages_resolve(const LanguageList *list, Side side, const char *name,
                                       Error *error) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].serves[side] && is_code(name, list->items[i].code))
            return &list->items[i];
    LanguageTag wanted;
    if (!read_name(name, &wanted, error))
        return NULL;
    const ModelLanguage *found = NULL;
    bool starved = false;
    int count = *wanted.language ? find_tag(list, side, &wanted, &found, &starved) : 0;
    if (starved)
        return memory_checked(NULL, error);
    if (count == 1)
        return found;
    refuse(list, side, name, &wanted, count > 1, error);
    return NULL;
}
