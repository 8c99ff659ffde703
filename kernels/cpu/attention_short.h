/* Attention for a span of few rows, which is bound by reading the cache. Several heads go together
 * so that reads are long, and each token is read once for all the rows. */
#pragma once

#include "kernels/cpu/span.h"

enum { MAX_GROUP_HEADS = 8, SHORT_CHUNK_TOKENS = 64, AHEAD_TOKENS = 2 };

/* Softmax over chunks of tokens, for one row and head. */
typedef struct {
    _Alignas(LINE_BYTES) float weights[SHORT_CHUNK_TOKENS];
    float highest, total;
} Softmax;

typedef struct {
    const AttentionOp *op;
    const Span *span;
    int column, heads;
    Softmax softmax[SHORT_SPAN_ROWS][MAX_GROUP_HEADS];
} HeadGroup;

INLINE float dot_product(const float *a, const float *b, int count) {
    Vector sum = {0};
    for (int i = 0; i < count; i += LANES)
        sum += vector_load_first(a + i, count - i, 0) * vector_load_first(b + i, count - i, 0);
    return vector_sum(sum);
}

INLINE void add_scaled(float *sums, const float *terms, float scale, int count) {
    for (int i = 0; i < count; i += LANES)
        vector_store_first(sums + i, count - i,
                           vector_load_first(sums + i, count - i, 0) +
                               scale * vector_load_first(terms + i, count - i, 0));
}

INLINE void scale_floats(float *values, float scale, int count) {
    for (int i = 0; i < count; i += LANES)
        vector_store_first(values + i, count - i,
                           scale * vector_load_first(values + i, count - i, 0));
}

/* Slots are scattered, so the hardware cannot see what comes next: later keys, and the values. */
INLINE void score_tokens(HeadGroup *group, int first, int tokens, int head_size) {
    const AttentionOp *op = group->op;
    const Span *span = group->span;
    for (int i = 0; i < tokens; i++) {
        int later = first + min_int(i + AHEAD_TOKENS, tokens - 1);
        const float *key = span_token(op, span, first + i, KEY, group->column);
        const float *value = span_token(op, span, first + i, VALUE, group->column);
        const float *later_key = span_token(op, span, later, KEY, group->column);
        for (int head = 0, at = 0; head < group->heads; head++, at += head_size) {
            fetch_floats(later_key + at, head_size);
            fetch_floats(value + at, head_size);
            for (int row = 0; row < span->rows; row++)
                group->softmax[row][head].weights[i] =
                    op->scale *
                    dot_product(span_query(op, span, row, group->column + at), key + at, head_size);
        }
    }
}

/* Turns the visible scores into weights, and the others into 0. Returns the factor that brings
 * earlier chunks' sums to the new scale. */
INLINE float softmax_add_chunk(Softmax *softmax, int visible, int tokens) {
    for (int i = max_int(visible, 0); i < divide_up(tokens, LANES) * LANES; i++)
        softmax->weights[i] = -INFINITY;
    Vector highs = vector_of(softmax->highest), total = {0};
    for (int i = 0; i < tokens; i += LANES)
        highs = vector_max(vector_load(softmax->weights + i), highs);
    float highest = vector_highest(highs);
    for (int i = 0; i < tokens; i += LANES) {
        Vector weights = vector_exp(vector_load(softmax->weights + i) - highest);
        vector_store(softmax->weights + i, weights);
        total += weights;
    }
    float factor = vector_exp(vector_of(softmax->highest - highest))[0];
    softmax->highest = highest;
    softmax->total = softmax->total * factor + vector_sum(total);
    return factor;
}

INLINE void attend_to_chunk(HeadGroup *group, int first, int tokens, int head_size) {
    const AttentionOp *op = group->op;
    const Span *span = group->span;
    score_tokens(group, first, tokens, head_size);
    for (int row = 0; row < span->rows; row++) {
        int visible = min_int(span_visible(op, span, row) - first, tokens);
        float *output = span_output(op, span, row, group->column);
        for (int head = 0; head < group->heads; head++)
            scale_floats(output + head * head_size,
                         softmax_add_chunk(&group->softmax[row][head], visible, tokens), head_size);
    }
    for (int i = 0; i < tokens; i++) {
        const float *value = span_token(op, span, first + i, VALUE, group->column);
        for (int row = 0; row < span->rows; row++) {
            float *output = span_output(op, span, row, group->column);
            for (int head = 0, at = 0; head < group->heads; head++, at += head_size)
                add_scaled(output + at, value + at, group->softmax[row][head].weights[i],
                           head_size);
        }
    }
}

static void attend_short(const AttentionOp *op, const Span *span, int first_head, int heads) {
    int head_size = op->head_size, tokens = span_visible(op, span, span->rows - 1);
    HeadGroup group;
    group.op = op;
    group.span = span;
    group.column = first_head * head_size;
    group.heads = heads;
    for (int row = 0; row < span->rows; row++) {
        memset(span_output(op, span, row, group.column), 0, sizeof(float) * heads * head_size);
        for (int head = 0; head < heads; head++) {
            group.softmax[row][head].highest = NO_SCORE;
            group.softmax[row][head].total = 0;
        }
    }
    for (int first = 0; first < tokens; first += SHORT_CHUNK_TOKENS) {
        int count = min_int(SHORT_CHUNK_TOKENS, tokens - first);
        if (head_size == 64) /* the usual size gets unrolled loops */
            attend_to_chunk(&group, first, count, 64);
        else
            attend_to_chunk(&group, first, count, head_size);
    }
    for (int row = 0; row < span->rows; row++)
        for (int head = 0; head < heads; head++)
            scale_floats(span_output(op, span, row, group.column + head * head_size),
                         1 / group.softmax[row][head].total, head_size);
    span_append(op, span, 0, span->rows, group.column, heads * head_size);
}
