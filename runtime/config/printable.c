#include "runtime/config/printable.h"

#include <string.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

bool printable_mend(char *text) {
    bool clean = true;
    for (int32_t next = 0, length = (int32_t)strlen(text); next < length;) {
        int32_t start = next;
        UChar32 character;
        U8_NEXT((const uint8_t *)text, next, length, character);
        if (character < 0 || u_isISOControl(character) || U_IS_UNICODE_NONCHAR(character)) {
            memset(text + start, '?', next - start);
            clean = false;
        }
    }
    return clean;
}
