/* Puts translations back into their document's layout. */
#include "runtime/text/characters.h"
#include "runtime/text/document.h"

static bool append(Assembly *assembly, Span text, Error *error) {
    if (!memory_reserve(&assembly->data, &assembly->capacity, assembly->bytes + text.bytes + 1, 1,
                        error))
        return false;
    memcpy(assembly->data + assembly->bytes, text.data, text.bytes);
    assembly->bytes += text.bytes;
    assembly->data[assembly->bytes] = '\0';
    return true;
}

static bool append_as_one_line(Assembly *assembly, Span text, Error *error) {
    size_t begin = 0;
    for (size_t at = 0, next = 0; at < text.bytes; at = next) {
        if (!character_breaks_line(text_next(text, &next)))
            continue;
        if (!append(assembly, span_slice(text, begin, at), error) ||
            !append(assembly, span_of(" "), error))
            return false;
        begin = next;
    }
    return append(assembly, span_slice(text, begin, text.bytes), error);
}

static UChar32 last_written(const Assembly *assembly) {
    return text_before((Span){assembly->data, assembly->bytes}, assembly->bytes);
}

static bool is_one_line(Span text) {
    for (size_t at = 0; at < text.bytes;)
        if (character_breaks_line(text_next(text, &at)))
            return false;
    return true;
}

/* Where the source had no space at `at`, adds one if what now meets there needs it. */
static bool separate(Assembly *assembly, Span source, size_t at, UChar32 right, Error *error) {
    UChar32 left = last_written(assembly);
    bool as_in_source = left == text_before(source, at) && right == text_after(source, at);
    if (as_in_source || character_is_blank(left) || character_is_blank(right) ||
        character_is_unspaced(left) || character_is_unspaced(right))
        return true;
    return append(assembly, span_of(" "), error);
}

static size_t written_end(const Document *document, const Assembly *assembly) {
    return assembly->segments > 0 ? document->segments[assembly->segments - 1].end : 0;
}

/* `right` is the first character of the translation that comes next. */
static bool write_gap(const Document *document, UChar32 right, Assembly *assembly, Error *error) {
    Span source = {document->text, document->bytes};
    size_t begin = written_end(document, assembly);
    size_t end = document->segments[assembly->segments].begin;
    Span gap = span_slice(source, begin, end);
    if (assembly->segments == 0 || !is_one_line(gap))
        return append(assembly, gap, error);
    UChar32 left = last_written(assembly);
    if (span_equal(gap, span_of(" ")) && u_ispunct(left) && character_is_unspaced(left) &&
        left != text_before(source, begin))
        return true;
    if (gap.bytes > 0 && !(separate(assembly, source, begin, text_after(gap, 0), error) &&
                           append(assembly, gap, error)))
        return false;
    return separate(assembly, source, end, right, error);
}

bool document_write_segment(const Document *document, LayerspanText translation, Assembly *assembly,
                            Error *error) {
    Span text = {translation.data ? translation.data : "", translation.bytes};
    const Segment *segment = &document->segments[assembly->segments];
    if (characters_skip_blanks(text, 0) == text.bytes)
        text = (Span){document->text + segment->begin, segment->end - segment->begin};
    if (!write_gap(document, text_after(text, 0), assembly, error) ||
        !append_as_one_line(assembly, text, error))
        return false;
    assembly->segments++;
    return true;
}

bool document_write_end(const Document *document, Assembly *assembly, Error *error) {
    Span source = {document->text, document->bytes};
    return append(assembly, span_slice(source, written_end(document, assembly), source.bytes),
                  error);
}
