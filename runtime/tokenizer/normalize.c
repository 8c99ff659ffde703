/* What a tokenizer does to text before it splits it. */
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#include "runtime/tokenizer/icu.h"
#include "runtime/tokenizer/internal.h"

/* ICU takes quadratic time over a run of combining marks, so one that fills a block is cut. */
enum { BLOCK_UNITS = 512, MAX_GROWTH = 3, MAX_BYTES_PER_UNIT = 3 };

/* Takes text up to a place that composition does not cross. */
static int32_t take_block(const UNormalizer2 *form, Span text, size_t *at, UChar *block) {
    int32_t count = 0;
    for (size_t next = *at; next < text.bytes && count + U16_MAX_LENGTH <= BLOCK_UNITS;
         *at = next) {
        UChar32 code = text_next(text, &next);
        if (count >= BLOCK_UNITS / 2 && unorm2_hasBoundaryBefore(form, code))
            break;
        U16_APPEND_UNSAFE(block, count, code);
    }
    return count;
}

static bool append_composed(Buffer *out, Span text, Error *error) {
    UErrorCode status = icu_start();
    const UNormalizer2 *form = unorm2_getNFCInstance(&status);
    for (size_t at = 0; at < text.bytes && U_SUCCESS(status);) {
        UChar block[BLOCK_UNITS], composed[MAX_GROWTH * BLOCK_UNITS];
        char utf8[MAX_BYTES_PER_UNIT * COUNT_OF(composed)];
        int32_t count = take_block(form, text, &at, block), bytes = 0;
        count = unorm2_normalize(form, block, count, composed, COUNT_OF(composed), &status);
        u_strToUTF8(utf8, sizeof utf8, &bytes, composed, count, &status);
        if (U_SUCCESS(status) && !buffer_append(out, (Span){utf8, bytes}, error))
            return false;
    }
    return icu_check(status, error);
}

static void collapse_spaces(Buffer *text) {
    size_t kept = 0;
    for (size_t i = 0; i < text->bytes; i++)
        if (text->data[i] != ' ' || kept == 0 || text->data[kept - 1] != ' ')
            text->data[kept++] = text->data[i];
    text->bytes = kept;
}

bool text_normalize(const Tokenizer *tokenizer, Span text, Buffer *normalized, Error *error) {
    normalized->bytes = 0;
    if (tokenizer->composes)
        return append_composed(normalized, text, error);
    if (!charsmap_normalize(&tokenizer->charsmap, text, normalized, error))
        return false;
    if (tokenizer->charsmap.units || tokenizer->class->pipeline == &UNIGRAM_PIPELINE)
        collapse_spaces(normalized);
    if (tokenizer->class->strips_right)
        normalized->bytes = text_strip_right(buffer_span(normalized)).bytes;
    return true;
}
