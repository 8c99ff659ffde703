#include "runtime/text/characters.h"

bool character_is_blank(UChar32 code) {
    if (code < 0x80)
        return code <= ' ' || code == 0x7F;
    return u_isUWhiteSpace(code) || u_charType(code) == U_CONTROL_CHAR ||
           u_hasBinaryProperty(code, UCHAR_DEFAULT_IGNORABLE_CODE_POINT);
}

bool character_is_attached(UChar32 code) {
    return u_getIntPropertyValue(code, UCHAR_SENTENCE_BREAK) == U_SB_EXTEND;
}

bool character_is_unspaced(UChar32 code) {
    int width = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
    return (width == U_EA_WIDE || width == U_EA_FULLWIDTH || width == U_EA_HALFWIDTH) &&
           character_script(code) != USCRIPT_HANGUL && u_charType(code) != U_OTHER_SYMBOL;
}

size_t characters_skip_blanks(Span text, size_t at) {
    for (size_t next = at; at < text.bytes && character_is_blank(text_next(text, &next));)
        at = next;
    return at;
}

Span characters_trim(Span text) {
    size_t begin = characters_skip_blanks(text, 0), end = text.bytes;
    for (size_t at = end; end > begin && character_is_blank(text_previous(text, &at));)
        end = at;
    while (character_is_attached(text_after(text, end)))
        text_next(text, &end);
    return span_slice(text, begin, end);
}

bool character_is_letter(UChar32 code) {
    return u_isalpha(code) && !character_is_blank(code) && !u_hasBinaryProperty(code, UCHAR_EMOJI);
}

bool characters_have_letter(Span text) {
    for (size_t at = 0; at < text.bytes;)
        if (character_is_letter(text_next(text, &at)))
            return true;
    return false;
}

bool words_contain(const char *words, Span word) {
    for (const char *end; *words; words = end + (*end == ' ')) {
        end = strchrnul(words, ' ');
        if (span_equal((Span){words, end - words}, word))
            return true;
    }
    return false;
}
