/* A checkpoint's languages, as the public header lists them. */
#include <stdio.h>

#include "runtime/text/characters.h"
#include "runtime/text/language_names.h"
#include "runtime/text/languages.h"

typedef struct {
    TagText tag;
    LanguageName name, native_name;
} Description;

/* Where another language on its side would have the same name, the code tells them apart. */
static bool has_namesake(const LanguageList *list, const ModelLanguage *language,
                         const Description *descriptions) {
    const char *name = descriptions[language - list->items].name.text;
    for (size_t i = 0; *name && list->items + i < language; i++)
        for (Side side = 0; side < SIDES; side++)
            if (language->serves[side] && list->items[i].serves[side] &&
                strcmp(descriptions[i].name.text, name) == 0)
                return true;
    return false;
}

static LayerspanLanguage describe(const LanguageList *list, size_t index, Description *descriptions,
                                  bool *starved) {
    const ModelLanguage *language = &list->items[index];
    Description *own = &descriptions[index];
    LanguageTag tag = language->tag, bare = tag;
    *bare.script = '\0';
    bool twofold = false;
    for (size_t i = 0; i < list->count; i++)
        twofold |= strcmp(list->items[i].tag.language, tag.language) == 0 &&
                   strcmp(list->items[i].tag.script, tag.script) != 0;
    bool usual = strcmp(language_tag_script(&bare, starved).text, tag.script) == 0;
    const LanguageTag *shortest = usual && !twofold ? &bare : &tag;
    own->tag = language_tag_text(shortest);
    if (*tag.language) {
        own->name = language_name_in_english(twofold ? &tag : &bare, starved);
        own->native_name = language_name_in_itself(shortest, starved);
    }
    size_t bytes = strlen(own->name.text);
    if (has_namesake(list, language, descriptions))
        snprintf(own->name.text + bytes, sizeof own->name.text - bytes, " (%s)", language->code);
    const char *name = *own->name.text ? own->name.text : language->code;
    UScriptCode script =
        u_getPropertyValueEnum(UCHAR_SCRIPT, language_tag_script(&tag, starved).text);
    return (LayerspanLanguage){language->code,
                               *tag.language ? own->tag.text : "und",
                               name,
                               *own->native_name.text ? own->native_name.text : name,
                               uscript_isRightToLeft(script),
                               language->serves[SIDE_SOURCE],
                               language->serves[SIDE_TARGET]};
}

LayerspanLanguage *languages_describe(const LanguageList *list, Error *error) {
    LayerspanLanguage *languages =
        memory_alloc(list->count, sizeof *languages + sizeof(Description), error);
    bool starved = false;
    for (size_t i = 0; languages && !starved && i < list->count; i++)
        languages[i] = describe(list, i, (Description *)(languages + list->count), &starved);
    if (!starved)
        return languages;
    free(languages);
    return memory_checked(NULL, error);
}
