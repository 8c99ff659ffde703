/* One warp's part in the kernel for few rows: a slice of the inputs, times that slice of a tile of
 * outputs. Whatever lies past the op's edges reads as zero. */
#pragma once

#include "kernels/cuda/fragments.cuh"
#include "kernels/cuda/norm.cuh"

constexpr int FEW_ROWS = 16, SLICE_INPUTS = 128;
constexpr int SUMS_PITCH = 20; /* a row of up to 16 outputs, padded against bank conflicts */

struct FewRows {
    LinearOp op;
    int tile_outputs, tiles;
};

/* In shared memory. */
struct RowTable {
    RowStatistics statistics[FEW_ROWS];
    int32_t sources[FEW_ROWS];
};

template <typename T>
DEVICE Cursor<T> row_cursor(const void *matrix, int width, int row, int column, bool exists) {
    return {(const T *)matrix + (size_t)row * width + column, exists ? width - column : 0};
}

template <typename T>
DEVICE Cursor<T> weight_cursor(const FewRows &job, int tile, int output, int column) {
    const Matrix &weight = job.op.weight;
    int row = tile * job.tile_outputs + output;
    return row_cursor<T>(weight.data, weight.inputs, row, column,
                         output < job.tile_outputs && row < weight.outputs);
}

/* Four columns of the f32 input, gathered, and normalised if NORM. */
template <bool NORM> struct InputColumns {
    const LinearOp &op;
    int column, offset;
    float4 gain = {}, bias = {};

    DEVICE InputColumns(const LinearOp &linear, int from_column, int by_offset = 0)
        : op(linear), column(from_column), offset(by_offset) {
        if (NORM) {
            gain = load(op.norm.gain, 0);
            bias = load(op.norm.bias, 0);
        }
    }

    DEVICE float4 load(const void *matrix, int row) const {
        return row_cursor<float>(matrix, op.weight.inputs, row, column, true).load<float4>(offset);
    }

    /* Rows past the last repeat it. */
    DEVICE float4 read(const RowTable &table, int row) const {
        row = min(row, op.rows - 1);
        float4 x = load(op.input, table.sources[row]);
        if (!NORM)
            return x;
        RowStatistics statistics = table.statistics[row];
        return {statistics.apply(x.x, gain.x, bias.x), statistics.apply(x.y, gain.y, bias.y),
                statistics.apply(x.z, gain.z, bias.z), statistics.apply(x.w, gain.w, bias.w)};
    }
};

/* Where a warp leaves its sums, in shared memory. */
struct WarpSums {
    float *floats; /* [rows][SUMS_PITCH] */
    int rows;
    bool first_slice;

    DEVICE void add(int row, int output, float sum) const {
        if (row >= rows)
            return;
        float &total = floats[row * SUMS_PITCH + output];
        total = first_slice ? sum : total + sum;
    }
};

/* On tensor cores, with the weights as the left matrix. `Inputs` is the slice of ROWS rows, and
 * `first` is the slice's first column. */
template <typename T> struct TensorSlice {
    static constexpr int OUTPUTS = 16, ROWS = 8, STEP_INPUTS = 32,
                         STEPS = SLICE_INPUTS / STEP_INPUTS;
    struct Inputs {
        uint4 steps[STEPS];
    };
    uint4 weights[2][STEPS];

    DEVICE void fetch_weights(const FewRows &job, int tile, int first) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            Cursor<T> row =
                weight_cursor<T>(job, tile, half * 8 + fragment_row(), first + fragment_pair() * 8);
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                weights[half][step] = row.template load_once<uint4>(step * STEP_INPUTS);
        }
    }

    template <bool NORM>
    static DEVICE uint4 convert_step(const LinearOp &op, const RowTable &table, int row, int column,
                                     int offset) {
        float4 low = InputColumns<NORM>(op, column, offset).read(table, row);
        float4 high = InputColumns<NORM>(op, column, offset + 4).read(table, row);
        return {pack_pair<T>(low.x, low.y), pack_pair<T>(low.z, low.w),
                pack_pair<T>(high.x, high.y), pack_pair<T>(high.z, high.w)};
    }

    template <bool NORM>
    static DEVICE Inputs read(const LinearOp &op, const RowTable &table, int first_row, int first) {
        Inputs inputs = {};
        int row = first_row + fragment_row(), column = first + fragment_pair() * 8;
        if (NORM || op.input_is_f32) {
            /* Two steps at a time: the loads of all four would not fit the registers. */
#pragma unroll 1
            for (int step = 0; step < STEPS; step += 2, column += 2 * STEP_INPUTS)
                inputs = {{inputs.steps[2], inputs.steps[3],
                           convert_step<NORM>(op, table, row, column, 0),
                           convert_step<NORM>(op, table, row, column, STEP_INPUTS)}};
        } else {
            Cursor<T> from = row_cursor<T>(op.input, op.weight.inputs, row, column, row < op.rows);
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                inputs.steps[step] = from.template load<uint4>(step * STEP_INPUTS);
        }
        return inputs;
    }

    DEVICE void multiply(const Inputs &inputs, int first_row, const WarpSums &to) const {
        float sums[4] = {};
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            mma_rows<T>(sums, weights[0][step], weights[1][step], inputs.steps[step]);
#pragma unroll
        for (int i = 0; i < 4; i++)
            to.add(first_row + 2 * fragment_pair() + i % 2, i / 2 * 8 + fragment_row(), sums[i]);
    }
};

/* The same in f32, with four columns to a lane. */
struct FloatSlice {
    static constexpr int OUTPUTS = 8, ROWS = 4;
    struct Inputs {
        float4 rows[ROWS];
    };
    float4 weights[OUTPUTS];

    DEVICE void fetch_weights(const FewRows &job, int tile, int first) {
#pragma unroll
        for (int output = 0; output < OUTPUTS; output++)
            weights[output] = weight_cursor<float>(job, tile, output, first + lane_index() * 4)
                                  .load_once<float4>(0);
    }

    template <bool NORM>
    static DEVICE Inputs read(const LinearOp &op, const RowTable &table, int first_row, int first) {
        InputColumns<NORM> columns(op, first + lane_index() * 4);
        Inputs inputs;
#pragma unroll
        for (int i = 0; i < ROWS; i++)
            inputs.rows[i] = columns.read(table, first_row + i);
        return inputs;
    }

    /* Sums COUNT outputs across lanes. Lanes trade half their outputs at each step, so that each
     * run of four ends with its own output. */
    template <int COUNT> DEVICE float partial_sum(float4 x, int output) const {
        if constexpr (COUNT == 1) {
            float4 w = weights[output];
            return w.x * x.x + w.y * x.y + w.z * x.z + w.w * x.w;
        } else {
            float low = partial_sum<COUNT / 2>(x, output);
            float high = partial_sum<COUNT / 2>(x, output + COUNT / 2);
            bool upper = lane_index() & 2 * COUNT;
            return (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, 2 * COUNT);
        }
    }

    DEVICE void multiply(const Inputs &inputs, int first_row, const WarpSums &to) const {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            if (first_row + i >= to.rows)
                break;
            float total = warp_reduce<4>(partial_sum<OUTPUTS>(inputs.rows[i], 0), Sum());
            if (lane_index() % 4 == 0)
                to.add(first_row + i, lane_index() / 4, total);
        }
    }
};

template <typename Slice>
DEVICE typename Slice::Inputs read_inputs(const LinearOp &op, const RowTable &table, int first_row,
                                          int first) {
    if (op.norm.gain)
        return Slice::template read<true>(op, table, first_row, first);
    return Slice::template read<false>(op, table, first_row, first);
}
