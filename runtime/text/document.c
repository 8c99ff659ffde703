/* Text to lines, lines to sentences, and sentences to segments that are within the limits. */
#include "runtime/text/document.h"

#include <stdio.h>
#include <sys/param.h>

#include "runtime/text/characters.h"
#include "runtime/text/clauses.h"
#include "runtime/text/language_tags.h"
#include "runtime/text/sentences.h"

/* A longer sentence is cut before it is tokenized, which bounds the tokenizer's memory. */
#define MOST_MEASURED_BYTES (64 * KIB)

enum { LISTED_UNREADABLE = 8 };

typedef struct {
    Document *document;
    const Splitting *splitting;
    size_t segment_capacity;
    size_t frame_tokens; /* 0 until a text has been too long */
    TokenList unknown;   /* code points */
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
    TokenizerInput input = {parts, COUNT_OF(parts), splitting->language,
                            .unknown = &splitter->unknown};
    return tokenizer_encode_input(splitting->tokenizer, &input, tokens, splitter->error);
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

/* Adds `text` as a segment if it fits. If not, `*most_bytes` is about how much of it would. */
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
    size_t first_token = tokens->count, unknown_count = splitter->unknown.count;
    if (!encode(splitter, text, tokens))
        return false;
    size_t count = tokens->count - first_token, most = splitting->max_tokens;
    if (count <= most)
        return push_segment(splitter, text, first_token);
    if (!splitter->frame_tokens && !measure_frame(splitter))
        return false;
    tokens->count = first_token;
    splitter->unknown.count = unknown_count;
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

static void print_character(FILE *stream, UChar32 code) {
    if (character_is_blank(code) || (U_GET_GC_MASK(code) & (U_GC_C_MASK | U_GC_M_MASK))) {
        fprintf(stream, "U+%04X", code);
        return;
    }
    char bytes[U8_MAX_LENGTH];
    int count = 0;
    U8_APPEND_UNSAFE(bytes, count, code);
    fprintf(stream, "%.*s (U+%04X)", count, bytes, code);
}

static bool list_unreadable(Document *document, const TokenList *unknown, Error *error) {
    if (unknown->count == 0)
        return true;
    AUTO_FREE uint8_t *seen = memory_alloc(UCHAR_MAX_VALUE / 8 + 1, 1, error);
    if (!seen)
        return false;
    size_t bytes, distinct = 0;
    FILE *stream = open_memstream(&document->unreadable, &bytes);
    if (!stream)
        return memory_exhausted(error);
    for (size_t i = 0; i < unknown->count; i++) {
        UChar32 code = unknown->ids[i];
        if (isset(seen, code))
            continue;
        setbit(seen, code);
        if (++distinct <= LISTED_UNREADABLE) {
            fputs(distinct > 1 ? ", " : "", stream);
            print_character(stream, code);
        }
    }
    if (distinct > LISTED_UNREADABLE)
        fprintf(stream, " and %zu more", distinct - LISTED_UNREADABLE);
    return fclose(stream) == 0 || memory_exhausted(error);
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
              list_unreadable(document, &splitter.unknown, error);
    free(splitter.unknown.ids);
    return ok;
}

void document_release(Document *document) {
    free(document->text);
    free(document->segments);
    free(document->tokens.ids);
    free(document->unreadable);
    *document = (Document){0};
}
