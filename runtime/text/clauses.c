#include "runtime/text/clauses.h"

#include <sys/param.h>

#include "runtime/text/characters.h"
#include "runtime/tokenizer/breaks.h"

/* Text past the window that ICU sees, so that it does not take the window's end for a word's. */
enum { CONTEXT_BYTES = 64 };

typedef enum { NOWHERE, SPACE, COMMA, CLAUSE, SENTENCE } Strength;

/* The search for the strongest place within a window, and of those the nearest to its aim. */
typedef struct {
    size_t low, aim, high;
    size_t best; /* or 0 */
    Strength strength;
} Search;

static size_t distance(size_t a, size_t b) {
    return a > b ? a - b : b - a;
}

static void offer(Search *search, size_t at, Strength strength) {
    if (at < search->low || at > search->high || strength < search->strength)
        return;
    if (!search->best || strength > search->strength ||
        distance(at, search->aim) < distance(search->best, search->aim)) {
        search->best = at;
        search->strength = strength;
    }
}

static Strength mark_strength(UChar32 code) {
    if (character_in(code, u",，、､،՝፣၊"))
        return COMMA;
    /* A full stop may be an abbreviation's, and an Ethiopic word space is no more than that. */
    if (character_in(code, u".፡"))
        return SPACE;
    if (u_hasBinaryProperty(code, UCHAR_S_TERM))
        return SENTENCE;
    if (u_hasBinaryProperty(code, UCHAR_TERMINAL_PUNCTUATION) || character_in(code, u"—–―…"))
        return CLAUSE;
    return NOWHERE;
}

static Strength strength_at(Span text, size_t at) {
    size_t before = at;
    UChar32 left = text_previous(text, &before), right = text_after(text, at);
    if (character_is_blank(left))
        return NOWHERE;
    if (!u_isWhitespace(right)) {
        /* Only other scripts' marks end a clause without a space: not those of 1,000 or a URL. */
        bool ends = u_isalpha(right) && (left >= 0x80 || character_is_unspaced(right));
        return ends ? mark_strength(left) : NOWHERE;
    }
    if (character_in(left, u"\"'”’»)") && before > 0)
        left = text_previous(text, &before);
    if (left == '-' && character_is_blank(text_before(text, before)))
        return CLAUSE;
    if (left == '.' && u_isupper(text_after(text, at + U8_LENGTH(right))) &&
        u_islower(text_before(text, before)))
        return COMMA;
    /* In these scripts a space ends a phrase, unless it sets off a number or a foreign word. */
    bool phrase =
        u_getIntPropertyValue(left, UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT &&
        character_script(left) == character_script(text_after(text, at + U8_LENGTH(right)));
    Strength strength = phrase ? COMMA : mark_strength(left);
    return MAX(strength, SPACE);
}

static bool offer_breaks(Search *search, UBreakIteratorType type, Span text, Error *error) {
    size_t end = MIN(text.bytes, search->high + CONTEXT_BYTES);
    while (end < text.bytes && U8_IS_TRAIL(text.data[end]))
        end++;
    AUTO_BREAKS breaks = {0};
    if (!breaks_open(&breaks, type, span_slice(text, 0, end), error))
        return false;
    for (size_t at = 0; at < end;) {
        if (!breaks_next(&breaks, &at, error))
            return false;
        /* Punctuation stays with the word before it, if there is a choice. */
        offer(search, at, u_ispunct(text_after(text, at)) ? NOWHERE : SPACE);
    }
    return true;
}

bool clauses_cut(Span text, size_t most_bytes, size_t *cut, Error *error) {
    size_t aim = text.bytes / howmany(text.bytes, most_bytes);
    Search search = {MAX(aim / 2, 1), aim, MIN(aim + aim / 2, most_bytes)};
    for (size_t at = search.low; at <= search.high; at++) {
        Strength strength = U8_IS_TRAIL(text.data[at]) ? NOWHERE : strength_at(text, at);
        if (strength != NOWHERE)
            offer(&search, at, strength);
    }
    if (!search.best && !offer_breaks(&search, UBRK_WORD, text, error))
        return false;
    /* A short piece is better than a broken word. */
    if (!search.best) {
        search.low = 1;
        if (!offer_breaks(&search, UBRK_WORD, text, error))
            return false;
    }
    if (!search.best && !offer_breaks(&search, UBRK_CHARACTER, text, error))
        return false;
    *cut = search.best ? search.best : aim;
    while (U8_IS_TRAIL(text.data[*cut]))
        --*cut;
    if (*cut == 0)
        text_next(text, cut);
    return true;
}
