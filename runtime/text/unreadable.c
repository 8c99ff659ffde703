#include "runtime/text/unreadable.h"

#include <stdio.h>
#include <sys/param.h>

#include "runtime/text/characters.h"

enum { MOST_LISTED = 8 };

void unreadable_free(Unreadable *unreadable) {
    free(unreadable->codes.ids);
    free(unreadable->marks);
}

bool unreadable_mark(Unreadable *unreadable, size_t first, Error *error) {
    if (!unreadable->marks &&
        !(unreadable->marks = memory_alloc(UCHAR_MAX_VALUE / NBBY + 1, 1, error)))
        return false;
    for (size_t i = first; i < unreadable->codes.count; i++)
        setbit(unreadable->marks, unreadable->codes.ids[i]);
    return true;
}

static bool holds_one(const Unreadable *unreadable, Span text) {
    for (size_t at = 0; at < text.bytes;) {
        UChar32 code = text_next(text, &at);
        if (isset(unreadable->marks, code))
            return true;
    }
    return false;
}

static bool is_emoji(UChar32 code) {
    return u_hasBinaryProperty(code, UCHAR_EXTENDED_PICTOGRAPHIC) ||
           u_hasBinaryProperty(code, UCHAR_EMOJI_MODIFIER) ||
           u_hasBinaryProperty(code, UCHAR_REGIONAL_INDICATOR);
}

static bool is_in_emoji_row(UChar32 code) {
    return is_emoji(code) || character_is_blank(code) || character_is_attached(code);
}

Span unreadable_trim(const Unreadable *unreadable, Span text) {
    size_t begin = 0, end = text.bytes;
    for (size_t at = 0; at < text.bytes && is_in_emoji_row(text_next(text, &at));)
        begin = at;
    for (size_t at = end; at > begin && is_in_emoji_row(text_previous(text, &at));)
        end = is_emoji(text_after(text, at)) ? at : end;
    Span before = span_slice(text, 0, begin), after = span_slice(text, end, text.bytes);
    return span_slice(text, holds_one(unreadable, before) ? begin : 0,
                      holds_one(unreadable, after) ? end : text.bytes);
}

bool unreadable_has_every_letter(const Unreadable *unreadable, Span text) {
    for (size_t at = 0; at < text.bytes;) {
        UChar32 code = text_next(text, &at);
        if (character_is_letter(code) && isclr(unreadable->marks, (unsigned)code))
            return false;
    }
    return true;
}

static char *name_character(char *end, UChar32 code) {
    if (character_is_blank(code) || (U_GET_GC_MASK(code) & (U_GC_C_MASK | U_GC_M_MASK)))
        return end + sprintf(end, "U+%04X", code);
    size_t bytes = 0;
    U8_APPEND_UNSAFE(end, bytes, code);
    return end + bytes + sprintf(end + bytes, " (U+%04X)", code);
}

char *unreadable_list(Unreadable *unreadable, Error *error) {
    char names[MOST_LISTED * (U8_MAX_LENGTH + sizeof ",  (U+10FFFF)")] = "", *end = names;
    size_t distinct = 0;
    for (size_t i = 0; i < unreadable->codes.count; i++) {
        UChar32 code = unreadable->codes.ids[i];
        if (isclr(unreadable->marks, code))
            continue;
        clrbit(unreadable->marks, code);
        if (++distinct <= MOST_LISTED)
            end = name_character(stpcpy(end, distinct > 1 ? ", " : ""), code);
    }
    return distinct > MOST_LISTED
               ? memory_printf(error, "%s and %zu more", names, distinct - MOST_LISTED)
               : memory_printf(error, "%s", names);
}
