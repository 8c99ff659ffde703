#include "runtime/text/sentences.h"

#include "runtime/text/abbreviations.h"
#include "runtime/text/characters.h"
#include "runtime/text/stops.h"
#include "runtime/tokenizer/breaks.h"

enum { MOST_FOOTNOTE_DIGITS = 3 };

typedef struct {
    Stop stop;
    bool quoting;       /* an odd number of straight quotes has gone by */
    Breaks breaks;      /* opened at the first stop that needs it, which most lines lack */
    size_t unicode_end; /* where that stands */
} Scan;

/* The end of the closing quote, bracket or footnote at `at`, or `at` if there is none. */
static size_t skip_closer(Scan *scan, size_t at) {
    Span line = scan->stop.line;
    size_t end = at;
    UChar32 code = text_next(line, &end);
    if (code == '[') {
        while (end - at <= MOST_FOOTNOTE_DIGITS && u_isdigit(text_after(line, end)))
            text_next(line, &end);
        return text_after(line, end) == ']' ? end + 1 : at;
    }
    /* French sets its guillemets off with a space. */
    if (u_isUWhiteSpace(code) && text_after(line, end) == u'»') {
        text_next(line, &end);
        return u_isalnum(text_after(line, end)) ? at : end;
    }
    /* These open a quotation in some languages and close it in others. */
    bool either = character_in(code, u"\"'“‘«‹*_");
    if (either ? u_isalnum(text_after(line, end)) && !(code == '"' && scan->quoting)
               : !(U_GET_GC_MASK(code) & (U_GC_PE_MASK | U_GC_PF_MASK)))
        return at;
    scan->quoting ^= code == '"';
    return end;
}

/* Moves to the next stop that has text after it, if there is one. */
static bool next_stop(Scan *scan) {
    Stop *stop = &scan->stop;
    Span line = stop->line;
    size_t at = stop->next;
    for (UChar32 previous = 0; at < line.bytes;) {
        size_t after = at;
        UChar32 code = text_next(line, &after);
        if (stop_is_mark(code) || code == '\t' ||
            (code == ' ' && stop_script_lacks_marks(previous)))
            break;
        scan->quoting ^= code == '"';
        previous = code;
        at = after;
    }
    stop->begin = at;
    while (stop_is_mark(text_after(line, at)))
        text_next(line, &at);
    stop->end = at;
    for (size_t after; at < line.bytes && (after = skip_closer(scan, at)) > at;)
        at = after;
    stop->closed = at > stop->end;
    stop->next = characters_skip_blanks(line, at);
    stop->spaced = stop->next > at;
    return stop->next < line.bytes;
}

static bool ends_sentence(Scan *scan, bool *ends, Error *error) {
    const Stop *stop = &scan->stop;
    /* A tab parts columns, and the model would not give it back. */
    bool tab = memchr(stop->line.data + stop->end, '\t', stop->next - stop->end);
    Verdict verdict = tab ? STOP_ENDS : stop_judge(stop);
    *ends = verdict == STOP_ENDS;
    if (verdict != STOP_AS_UNICODE)
        return true;
    if (!scan->breaks.iterator && !breaks_open(&scan->breaks, UBRK_SENTENCE, stop->line, error))
        return false;
    while (scan->unicode_end <= stop->begin)
        if (!breaks_next(&scan->breaks, &scan->unicode_end, error))
            return false;
    /* Unicode gives an opening quote that follows without a space to the sentence before. */
    size_t latest = stop->next;
    if (!stop->spaced && u_ispunct(text_after(stop->line, latest)))
        text_next(stop->line, &latest);
    while (character_is_attached(text_after(stop->line, latest))) /* and stray combining marks */
        text_next(stop->line, &latest);
    *ends = scan->unicode_end <= latest;
    return true;
}

/* Where the text starts, after a list's bullet or a heading's or quotation's sign. */
static size_t skip_bullets(Span line) {
    for (size_t begin = 0, at = 0;; begin = at = characters_skip_blanks(line, at)) {
        while (character_in(text_after(line, at), u"-*+#>•◦▪‣●○■□·"))
            text_next(line, &at);
        if (at == begin || !u_isUWhiteSpace(text_after(line, at)))
            return begin;
    }
}

bool sentences_split(Span line, const char *language, SentenceSink *sink, void *user,
                     Error *error) {
    line = span_slice(line, skip_bullets(line), line.bytes);
    Scan scan = {{line, language}};
    Stop *stop = &scan.stop;
    bool ok = abbreviations_load(error);
    for (bool ends; ok && next_stop(&scan);) {
        ok = ends_sentence(&scan, &ends, error);
        if (ok && ends) {
            ok = sink(user, span_slice(line, stop->sentence, stop->next));
            stop->sentence = stop->next;
        }
    }
    breaks_close(&scan.breaks);
    return ok && sink(user, span_slice(line, stop->sentence, line.bytes));
}
