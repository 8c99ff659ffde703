/* The product with packed weights, for any number of rows. Weights come from memory once, a chunk
 * at a time, and each chunk is fetched while the one before it is multiplied. */
#pragma once

#include "kernels/cpu/activation.h"
#include "kernels/cpu/sizes.h"
#include "kernels/cpu/team.h"
#include "kernels/cpu/tile.h"

enum {
    TILE_ROWS = 6,
    MAX_BLOCK_ROWS = 192,
    MIN_SPLIT_ROWS = 24,
    CHUNK_INPUTS = 512, /* 128 KiB, so that two chunks fit in L2 */
    PANEL_VECTORS = PANEL_OUTPUTS / LANES,
    PANEL_LINES = PANEL_OUTPUTS / LINE_FLOATS,
};

/* Up to STREAM_ROWS rows, memory is the limit and must never pause. Short chunks keep it busy. */
enum { STREAM_ROWS = 3 * TILE_ROWS, STREAM_CHUNK_INPUTS = 48 };

/* One item of work: some rows by one panel. */
typedef struct {
    int first_row, rows, first_output;
    const float *panel, *next_panel;
    int chunk_inputs;
} Block;

/* As many as the registers hold, beside the operands. */
INLINE int tile_vectors(int rows) {
    int fit = rows == 1 ? MAX_TILE_VECTORS : rows <= 3 || VECTOR_REGISTERS == 32 ? 4 : 2;
    return fit < PANEL_VECTORS ? fit : PANEL_VECTORS;
}

/* Multiplies rows by a whole chunk, and meanwhile fetches ahead_step_bytes for each input. */
INLINE void multiply_across(Tile tile, int rows, int ahead_lines) {
    int vectors = tile_vectors(rows), strips = PANEL_VECTORS / vectors;
    tile.stride = PANEL_OUTPUTS;
    tile.left_depth_stride = 1;
    tile.ahead_step_bytes = (tile.ahead_step_bytes + strips - 1) / strips;
    for (int strip = 0; strip < strips; strip++) {
        tile_multiply(&tile, rows, vectors, (ahead_lines + strips - 1) / strips);
        tile.right += vectors * LANES;
        tile.sums += vectors * LANES;
        tile.ahead += tile.ahead_step_bytes * tile.depth;
    }
}

INLINE void multiply_fetching(const Tile *tile, int rows) {
    if (tile->ahead_step_bytes <= LINE_BYTES)
        multiply_across(*tile, rows, 1);
    else if (tile->ahead_step_bytes <= 2 * LINE_BYTES)
        multiply_across(*tile, rows, 2);
    else
        multiply_across(*tile, rows, PANEL_LINES);
}

static __attribute__((noinline)) void multiply_rows(const Tile *tile, int rows) {
    switch (rows) {
    case 1:
        multiply_fetching(tile, 1);
        break;
    case 2:
        multiply_fetching(tile, 2);
        break;
    case 3:
        multiply_fetching(tile, 3);
        break;
    case 4:
        multiply_fetching(tile, 4);
        break;
    case 5:
        multiply_fetching(tile, 5);
        break;
    default:
        multiply_fetching(tile, TILE_ROWS);
    }
}

static void fetch_outputs(const LinearOp *op, int first_row, int rows, int first_output) {
    int outputs = min_int(PANEL_OUTPUTS, op->weight.outputs - first_output);
    for (size_t row = first_row; row < (size_t)first_row + rows; row++)
        for (int i = 0; i < outputs; i += LINE_FLOATS)
            __builtin_prefetch((float *)op->output + row * op->weight.outputs + first_output + i,
                               1);
}

static void write_outputs(const LinearOp *op, size_t row, int first_output, const float *sums) {
    int outputs = min_int(PANEL_OUTPUTS, op->weight.outputs - first_output);
    size_t at = row * op->weight.outputs + first_output;
    for (int i = 0; i < outputs; i += LANES) {
        Vector value = vector_load(sums + i);
        if (op->bias)
            value += vector_load_first(op->bias + first_output + i, outputs - i, 0);
        value = activate(op->activation, value);
        if (op->residual)
            value += vector_load_first(op->residual + at + i, outputs - i, 0);
        vector_store_first((float *)op->output + at + i, outputs - i, value);
    }
}

static void multiply_chunk(const LinearOp *op, const Block *block, int first_input, float *sums) {
    int inputs = op->weight.inputs, tiles = divide_up(block->rows, TILE_ROWS);
    Tile tile = {.left_row_stride = inputs,
                 .right = block->panel + (size_t)first_input * PANEL_OUTPUTS,
                 .depth = min_int(block->chunk_inputs, inputs - first_input),
                 .starts = first_input == 0,
                 .ahead_step_bytes = divide_up(PANEL_LINES * LINE_BYTES, tiles)};
    bool ends = first_input + tile.depth == inputs;
    tile.ahead = (const char *)(ends ? block->next_panel : tile.right + tile.depth * PANEL_OUTPUTS);
    for (int done = 0; tiles > 0; tiles--) {
        int rows = divide_up(block->rows - done, tiles), first_row = block->first_row + done;
        tile.left = (const float *)op->input + (size_t)first_row * inputs + first_input;
        tile.sums = sums + done * PANEL_OUTPUTS;
        if (ends)
            fetch_outputs(op, first_row, rows, block->first_output);
        multiply_rows(&tile, rows);
        for (int row = 0; ends && row < rows; row++)
            write_outputs(op, first_row + row, block->first_output,
                          tile.sums + row * PANEL_OUTPUTS);
        tile.ahead += tile.ahead_step_bytes * tile.depth;
        done += rows;
    }
}

/* Rows are split to stay in the cache, and further if threads would otherwise run out of work. */
static int rows_per_block(int rows, int panels, int threads) {
    int wanted = min_int(divide_up(4 * threads, panels), rows / MIN_SPLIT_ROWS);
    return divide_up(rows, max_int(wanted, divide_up(rows, MAX_BLOCK_ROWS)));
}

static void matmul_job(const void *arguments, const Worker *worker) {
    const LinearOp *op = arguments;
    const float *weights = op->weight.data;
    int inputs = op->weight.inputs, panels = divide_up(op->weight.outputs, PANEL_OUTPUTS);
    int block_rows = rows_per_block(op->rows, panels, worker->threads);
    int items = divide_up(op->rows, block_rows) * panels;
    _Alignas(LINE_BYTES) float sums[MAX_BLOCK_ROWS * PANEL_OUTPUTS];
    for (int item = worker->thread, next; item < items; item = next) {
        next = worker_claim(worker);
        int first_row = item / panels * block_rows, panel = item % panels;
        Block block = {
            .first_row = first_row,
            .rows = min_int(block_rows, op->rows - first_row),
            .first_output = panel * PANEL_OUTPUTS,
            .panel = weights + panel * panel_floats(inputs),
            .next_panel = weights + (next < items ? next % panels : panel) * panel_floats(inputs),
            .chunk_inputs = block_rows <= STREAM_ROWS ? STREAM_CHUNK_INPUTS : CHUNK_INPUTS,
        };
        for (int first_input = 0; first_input < inputs; first_input += block.chunk_inputs)
            multiply_chunk(op, &block, first_input, sums);
    }
}
