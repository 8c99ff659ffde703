/* Text to lines, lines to sentences, and sentences to segments that are within the limits. */
#include "runtime/text/document.h"

#include <sys/param.h>

#include "runtime/text/characters.h"
#include "runtime/text/clauses.h"
#include "runtime/text/language_tags.h"
#include "runtime/text/sentences.h"
#include "runtime/text/unreadable.h"

/* A longer sentence is cut before it is tokenized, which bounds the tokenizer's memory. */
#define MOST_MEASURED_BYTES (64 * KIB)

typedef struct {
    Document *document;
    const Splitting *splitting;
    size_t segment_capacity;
    size_t frame_tokens; /* 0 until a text has been too long */
    Unreadable unreadable;
    Error *error;
} Splitter;

static bool push_segment(Splitter *splitter, Span text, size_t first_token) {
    Document *document = splitter->document;
    if (!memory_reserve(&document->segments, &splitter->segment_capacity,
                        document->segment_count + 1, sizeof(Segment), splitter->error))
        return false;
    size_t begin = text.data - document->text;
    document->segments[document->segment_count++] =
        (Segment){begin, begin + text.bytes, first_token, document->tokens.count - first_token};
    return true;
}

static bool encode(Splitter *splitter, Span text, TokenList *tokens) {
    const Splitting *splitting = splitter->splitting;
    const char *prefix = splitting->prefix ? splitting->prefix : "";
    InputPart parts[] = {{prefix, strlen(prefix)}, {text.data, text.bytes, .plain = true}};
    TokenList *unknown = &splitter->unreadable.codes;
    size_t first = unknown->count;
    TokenizerInput input = {parts, COUNT_OF(parts), splitting->language, .unknown = unknown};
    return tokenizer_encode_input(splitting->tokenizer, &input, tokens, splitter->error) &&
           (unknown->count == first ||
            unreadable_mark(&splitter->unreadable, first, splitter->error));
}

/* Finds how many tokens a segment takes besides its text. */
static bool measure_frame(Splitter *splitter) {
    TokenList frame = {0};
    bool ok = encode(splitter, span_of(""), &frame);
    splitter->frame_tokens = frame.count;
    free(frame.ids);
    int most = splitter->splitting->max_tokens;
    return ok && (frame.count < (size_t)most ||
                  error_set(splitter->error, STATUS_INVALID,
                            "the model's prefix and special tokens take %zu tokens, but "
                            "max-source-tokens is %d",
                            frame.count, most));
}

static SentenceSink add_sentence;

/* For a text that fits and has been encoded. What the model would only lose is copied instead. */
// NOLINTNEXTLINE(misc-no-recursion): on a text with fewer ends to trim
static bool keep_readable(Splitter *splitter, Span text, size_t first_token, size_t first_unknown) {
    Unreadable *unreadable = &splitter->unreadable;
    if (unreadable->codes.count == first_unknown)
        return push_segment(splitter, text, first_token);
    Span trimmed = unreadable_trim(unreadable, text);
    if (trimmed.bytes == text.bytes && !unreadable_has_every_letter(unreadable, text))
        return push_segment(splitter, text, first_token);
    splitter->document->tokens.count = first_token;
    if (trimmed.bytes == text.bytes)
        return true;
    unreadable->codes.count = first_unknown;
    return add_sentence(splitter, trimmed);
}

/* Adds `text` as a segment if it fits. If not, `*most_bytes` is about how much of it would. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool try_segment(Splitter *splitter, Span text, size_t *most_bytes) {
    const Splitting *splitting = splitter->splitting;
    *most_bytes = MIN(text.bytes, MOST_MEASURED_BYTES);
    if (text.bytes > *most_bytes)
        return true;
    size_t chars = 0;
    for (size_t i = 0; splitting->max_chars > 0 && i < text.bytes; i++)
        chars += !U8_IS_TRAIL(text.data[i]);
    if (chars > 0 && chars > (size_t)splitting->max_chars) {
        *most_bytes = text.bytes * splitting->max_chars / chars;
        return true;
    }
    TokenList *tokens = &splitter->document->tokens;
    size_t first_token = tokens->count, unknown_count = splitter->unreadable.codes.count;
    if (!encode(splitter, text, tokens))
        return false;
    size_t count = tokens->count - first_token, most = splitting->max_tokens;
    if (count <= most)
        return keep_readable(splitter, text, first_token, unknown_count);
    if (!splitter->frame_tokens && !measure_frame(splitter))
        return false;
    tokens->count = first_token;
    splitter->unreadable.codes.count = unknown_count;
    UChar32 first = text_after(text, 0);
    if (text.bytes == (size_t)U8_LENGTH(first))
        return error_set(splitter->error, STATUS_INVALID,
                         "the character U+%04X takes %zu tokens, but max-source-tokens is %zu",
                         first, count, most);
    size_t frame = splitter->frame_tokens;
    *most_bytes = MAX(1, text.bytes * (most - frame) / (count - frame));
    return true;
}

/* It recurses only for a piece that is denser than the rest, on at most 3/4 of the text. */
static bool add_sentence(void *user, Span text) { // NOLINT(misc-no-recursion)
    Splitter *splitter = user;
    text = characters_trim(text);
    if (!characters_have_letter(text))
        return true;
    size_t most_bytes;
    if (!try_segment(splitter, text, &most_bytes))
        return false;
    if (most_bytes == text.bytes)
        return true;
    for (size_t cut; text.bytes > most_bytes;) {
        if (!clauses_cut(text, most_bytes, &cut, splitter->error) ||
            !add_sentence(splitter, span_slice(text, 0, cut)))
            return false;
        text = span_slice(text, characters_skip_blanks(text, cut), text.bytes);
    }
    return add_sentence(splitter, text);
}

static bool add_lines(Splitter *splitter, Span text) {
    LanguageTag tag = {0};
    bool sentences = splitter->splitting->sentences;
    if (sentences && !language_tags_load(splitter->error))
        return false;
    if (sentences && splitter->splitting->code)
        language_tag_parse(splitter->splitting->code, &tag);
    for (size_t begin = 0, end; (begin = characters_skip_blanks(text, begin)) < text.bytes;
         begin = end) {
        end = begin;
        for (size_t at = end; at < text.bytes && !character_breaks_line(text_next(text, &at));)
            end = at;
        Span line = span_slice(text, begin, end);
        if (!(sentences
                  ? sentences_split(line, tag.language, add_sentence, splitter, splitter->error)
                  : add_sentence(splitter, line)))
            return false;
    }
    return true;
}

bool document_split(Document *document, const Splitting *splitting, LayerspanText text,
                    Error *error) {
    if (!text_check((Span){text.data, text.bytes}, error) ||
        !(document->text = memory_alloc(text.bytes + 1, 1, error)))
        return false;
    if (text.bytes > 0)
        memcpy(document->text, text.data, text.bytes);
    document->bytes = text.bytes;
    Splitter splitter = {document, splitting, .error = error};
    bool ok = add_lines(&splitter, (Span){document->text, text.bytes}) &&
              (!splitter.unreadable.codes.count ||
               (document->unreadable = unreadable_list(&splitter.unreadable, error)));
    unreadable_free(&splitter.unreadable);
    return ok;
}

void document_release(Document *document) {
    free(document->text);
    free(document->segments);
    free(document->tokens.ids);
    free(document->unreadable);
    *document = (Document){0};
}
