#include "runtime/schedule/packer.h"

#include <string.h>
#include <sys/param.h>

#include "runtime/decode/rules.h"

Packer packer_begin(const Limits *limits, SlotPool *pool, Step *step, Pass pass) {
    step_clear(limits, step, pass);
    return (Packer){limits, pool, step, step_arrays(limits, step)};
}

static int32_t add_words(Packer *packer, const int32_t *words, int count) {
    int32_t index = packer->step->words;
    assert(index + count <= packer->limits->step_words);
    memcpy(packer->arrays.words + index, words, count * sizeof *words);
    packer->step->words += count;
    return index;
}

/* Short spans go before long ones: the first long one moves to the end to make room. */
static void add_sequence(Packer *packer, const int32_t *tokens, int count, int past,
                         int32_t slots) {
    Step *step = packer->step;
    Span *spans = packer->arrays.spans, span = {step->rows, count, past, slots};
    Span *end = &spans[step->short_spans + step->long_spans];
    if (count > SHORT_SPAN_ROWS) {
        *end = span;
        step->long_spans++;
        step->longest_span_rows = MAX(step->longest_span_rows, count);
    } else {
        *end = spans[step->short_spans];
        spans[step->short_spans++] = span;
    }
    memcpy(packer->arrays.tokens + step->rows, tokens, count * sizeof *tokens);
    for (int i = 0; i < count; i++)
        packer->arrays.positions[step->rows++] = past + i;
}

void packer_add_source(Packer *packer, Request *request) {
    for (int i = 0; i < request->source_length; i++)
        slots_take(packer->pool, request);
    add_sequence(packer, request->source, request->source_length, 0, 0);
}

void packer_add_encoded(Packer *packer, const Request *request) {
    add_words(packer, request->slots, request->source_length);
    packer->step->rows += request->source_length;
}

/* All of a request's rows read its source together. */
static void add_cross_spans(Packer *packer, const Request *request, int first_row) {
    Step *step = packer->step;
    int32_t slots = add_words(packer, request->slots, request->source_length);
    for (int row = first_row; row < step->rows; row += SHORT_SPAN_ROWS)
        packer->arrays.cross_spans[step->cross_spans++] =
            (Span){row, MIN(step->rows - row, SHORT_SPAN_ROWS), request->source_length, slots};
}

bool packer_add_beams(Packer *packer, Request *request) {
    Step *step = packer->step;
    const Search *search = request->search;
    int first_row = step->rows, past = request->cached;
    int count = MIN(search->length - past, (packer->limits->step_rows - step->rows) / search->live);
    if (request->source_length) /* a step has room for one cross span for each beam */
        count = MIN(count, SHORT_SPAN_ROWS);
    /* The words are planned for the engine's decoding rules, and a request may have its own. */
    int row_words = past + count + rules_max_words(search->generation, search->length);
    if (!count || step->words + request->source_length + search->live * row_words >
                      packer->limits->step_words)
        return false;
    request->cached += count;
    bool wants_token = request->cached == search->length;
    request->head_row = wants_token ? step->head_rows : NO_HEAD_ROW;
    for (int beam = 0; beam < search->live; beam++) {
        int32_t *table = request->tables + (size_t)beam * search->max_length;
        for (int i = past; i < past + count; i++)
            table[i] = slots_take(packer->pool, request);
        add_sequence(packer, search_beam(search, beam) + past, count, past,
                     add_words(packer, table, past + count));
        if (wants_token) {
            search_rule(search, beam, &packer->arrays.rules[step->head_rows], packer->arrays.words,
                        &step->words);
            packer->arrays.head_index[step->head_rows++] = step->rows - 1;
        }
    }
    if (request->source_length)
        add_cross_spans(packer, request, first_row);
    assert(step->words <= packer->limits->step_words);
    return true;
}
