/* The classes of character that layout and splitting go by. Every text here is UTF-8. */
#pragma once

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include "runtime/tokenizer/text.h"

static inline bool character_breaks_line(UChar32 code) {
    return (code >= '\n' && code <= '\r') || code == 0x85 || code == 0x2028 || code == 0x2029;
}

static inline UScriptCode character_script(UChar32 code) {
    return u_getIntPropertyValue(code, UCHAR_SCRIPT);
}

/* A space, a control or something else that shows nothing. */
bool character_is_blank(UChar32 code);

/* One that shows, and is no emoji. */
bool character_is_letter(UChar32 code);

/* Part of the character before it: a combining mark, a joiner or a variation selector. */
bool character_is_attached(UChar32 code);

/* Chinese or Japanese writing or its punctuation, which takes no spaces. */
bool character_is_unspaced(UChar32 code);

/* The offset past the blanks at `at`. */
size_t characters_skip_blanks(Span text, size_t at);

Span characters_trim(Span text);
bool characters_have_letter(Span text);

/* Whether `word` is in a list that is separated by spaces. */
bool words_contain(const char *words, Span word);
