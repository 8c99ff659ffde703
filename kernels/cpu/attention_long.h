/* Attention for a block of a long span's rows and one head, which is bound by arithmetic. Each row
 * is a lane, so softmax needs no sums across a vector and any head size fills the vectors. */
#pragma once

#include "kernels/cpu/span.h"
#include "kernels/cpu/tile.h"

enum {
    QUERY_VECTORS = 2,
    QUERY_BLOCK_ROWS = QUERY_VECTORS * LANES,
    LONG_CHUNK_TOKENS = 32,
    ATTENTION_TILE_ROWS = VECTOR_REGISTERS / 4, /* divides a chunk and MAX_HEAD_SIZE */
};

typedef union {
    Vector vectors[QUERY_VECTORS];
    float rows[QUERY_BLOCK_ROWS];
} PerRow;

typedef struct {
    PerRow queries[MAX_HEAD_SIZE], outputs[MAX_HEAD_SIZE], weights[LONG_CHUNK_TOKENS];
    PerRow visible, highest, total;
    /* A chunk's keys, then its values, side by side: in place, they would share a few cache sets.
     */
    float tokens[LONG_CHUNK_TOKENS * MAX_HEAD_SIZE];
    int padded_size; /* the head size, rounded up to whole tiles */
} QueryBlock;

static void start_block(QueryBlock *block, const AttentionOp *op, const Span *span, int first_row,
                        int rows, int column) {
    block->padded_size = (int)size_round_up(op->head_size, ATTENTION_TILE_ROWS);
    memset(block->outputs, 0, block->padded_size * sizeof(PerRow));
    for (int lane = 0; lane < QUERY_BLOCK_ROWS; lane++) {
        int row = first_row + min_int(lane, rows - 1);
        const float *query = span_query(op, span, row, column);
        for (int i = 0; i < op->head_size; i++)
            block->queries[i].rows[lane] = query[i] * op->scale;
        block->visible.rows[lane] = (float)span_visible(op, span, row);
        block->highest.rows[lane] = NO_SCORE;
        block->total.rows[lane] = 0;
    }
}

/* Fills the last tile with copies of the last token. */
static void gather_tokens(QueryBlock *block, const AttentionOp *op, const Span *span, Part part,
                          int first, int tokens, int column) {
    int size = op->head_size, padded_size = block->padded_size;
    for (int i = 0; i < (int)size_round_up(tokens, ATTENTION_TILE_ROWS); i++) {
        const float *token = span_token(op, span, first + min_int(i, tokens - 1), part, column);
        float *copy = block->tokens + i * padded_size;
        int at = 0;
        for (; at + LANES <= size; at += LANES)
            vector_store(copy + at, vector_load(token + at));
        for (; at < padded_size; at++)
            copy[at] = at < size ? token[at] : 0;
    }
}

static void score_block(QueryBlock *block, int tokens, int head_size) {
    for (int i = 0; i < tokens; i += ATTENTION_TILE_ROWS) {
        Tile tile = {.left = block->tokens + i * block->padded_size,
                     .left_row_stride = block->padded_size,
                     .left_depth_stride = 1,
                     .right = (const float *)block->queries,
                     .sums = (float *)&block->weights[i],
                     .stride = QUERY_BLOCK_ROWS,
                     .depth = head_size,
                     .starts = true};
        tile_multiply(&tile, ATTENTION_TILE_ROWS, QUERY_VECTORS, 0);
    }
}

/* Turns scores into weights, and brings earlier chunks' sums to the new scale. */
static void weigh_block(QueryBlock *block, int first, int tokens) {
    for (int part = 0; part < QUERY_VECTORS; part++) {
        Vector highest = block->highest.vectors[part], total = {0};
        for (int i = 0; i < tokens; i++) {
            Vector *score = &block->weights[i].vectors[part];
            *score = vector_choose(block->visible.vectors[part] > (float)(first + i), *score,
                                   vector_of(-INFINITY));
            highest = vector_max(*score, highest);
        }
        for (int i = 0; i < tokens; i++) {
            Vector *weight = &block->weights[i].vectors[part];
            *weight = vector_exp(*weight - highest);
            total += *weight;
        }
        Vector factor = vector_exp(block->highest.vectors[part] - highest);
        block->highest.vectors[part] = highest;
        block->total.vectors[part] = block->total.vectors[part] * factor + total;
        for (int i = 0; i < block->padded_size; i++)
            block->outputs[i].vectors[part] *= factor;
    }
}

static void add_values(QueryBlock *block, int tokens) {
    for (int i = 0; i < block->padded_size; i += ATTENTION_TILE_ROWS) {
        Tile tile = {.left = block->tokens + i,
                     .left_row_stride = 1,
                     .left_depth_stride = block->padded_size,
                     .right = (const float *)block->weights,
                     .sums = (float *)&block->outputs[i],
                     .stride = QUERY_BLOCK_ROWS,
                     .depth = tokens};
        tile_multiply(&tile, ATTENTION_TILE_ROWS, QUERY_VECTORS, 0);
    }
}

static void attend_long(const AttentionOp *op, const Span *span, int first_row, int head) {
    int rows = min_int(QUERY_BLOCK_ROWS, span->rows - first_row), column = head * op->head_size;
    int tokens = span_visible(op, span, first_row + rows - 1);
    QueryBlock block;
    start_block(&block, op, span, first_row, rows, column);
    for (int first = 0; first < tokens; first += LONG_CHUNK_TOKENS) {
        int count = min_int(LONG_CHUNK_TOKENS, tokens - first);
        gather_tokens(&block, op, span, KEY, first, count, column);
        score_block(&block, count, op->head_size);
        gather_tokens(&block, op, span, VALUE, first, count, column);
        weigh_block(&block, first, count);
        add_values(&block, count);
    }
    for (int row = 0; row < rows; row++) {
        float *output = span_output(op, span, first_row + row, column);
        float scale = 1 / block.total.rows[row];
        for (int i = 0; i < op->head_size; i++)
            output[i] = block.outputs[i].rows[row] * scale;
    }
    span_append(op, span, first_row, rows, column, op->head_size);
}
