/* What people call languages, by CLDR. Thread-safe, after language_tags_load. `starved` is as in
 * language_tag_script. */
#pragma once

#include "runtime/text/language_tags.h"

typedef struct {
    char text[160];
} LanguageName;

/* In English, with the script if the tag has one. Empty for a language that has no known name. */
LanguageName language_name_in_english(const LanguageTag *tag, bool *starved);

/* In the language itself, or empty. */
LanguageName language_name_in_itself(const LanguageTag *tag, bool *starved);

/* Builds the index of names, once. The next may be called after this has succeeded. */
bool language_names_load(Error *error);

/* Reads a name in English or in its own language, whatever its case and accents. It may have a
 * script or a country before or after it. */
bool language_name_parse(const char *name, LanguageTag *tag, bool *starved);
