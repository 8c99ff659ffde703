/* Language codes and tags in one canonical form, by CLDR's aliases. Thread-safe. */
#pragma once

#include "base/error.h"

/* A part that is absent is empty. */
typedef struct {
    char written[4];  /* the language as it was given, in lower case: "zsm" */
    char language[4]; /* and its canonical form: "ms" */
    char script[5], region[4];
} LanguageTag;

/* Reads the aliases, once. The others may be called after this has succeeded. */
bool language_tags_load(Error *error);

/* False if `text` does not have the form of a code such as "fre", "zho_Hant" or "pt-BR". */
bool language_tag_parse(const char *text, LanguageTag *tag);

typedef struct {
    char text[16];
} TagText;

/* In BCP 47. */
TagText language_tag_text(const LanguageTag *tag);

/* The tag's script, or else the usual one for its language and region; empty if that is unknown.
 * `*starved` is set, and never cleared, if ICU lacked memory; the result is then of no use. */
TagText language_tag_script(const LanguageTag *tag, bool *starved);
