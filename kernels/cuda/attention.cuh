/* What the attention kernels share. A block serves one head for a tile of one span's rows.
 * Scores are scaled to base 2. */
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/numbers.cuh"

/* The tensor-core kernels are built for these head sizes, and pad smaller ones. */
constexpr int SMALL_HEAD = 64, LARGE_HEAD = 128;

struct AttentionJob {
    AttentionOp op;
    const Span *spans;
    int span_tiles; /* enough for the longest span */
};

/* Each launches one kernel. */
bool attend_short(CudaDevice *device, const AttentionOp &op, Error *error);
bool attend_long(CudaDevice *device, const AttentionOp &op, Error *error);
bool attend_plain(CudaDevice *device, const AttentionOp &op, const Span *spans, int span_count,
                  int longest_rows, Error *error);

/* Whether every head's queries, keys and values can be read in pieces of 16 bytes. */
bool attention_is_aligned(const AttentionOp &op);
/* How many warps should split a block's keys: as many as let all blocks run at once, where a
 * multiprocessor holds `resident` warps. */
int attention_warps(const CudaDevice *device, unsigned blocks, int resident, int most);

/* Out of four: f16 and bf16 for SMALL_HEAD, then for LARGE_HEAD. */
inline int tensor_kernel_index(const AttentionOp &op) {
    return (op.head_size > SMALL_HEAD ? 2 : 0) + (op.dtype == DTYPE_BF16);
}

template <typename T> struct Token { const T *key, *value; };

/* Keys are numbered through the span's past and then its own rows. Asking for a row or a key past
 * the end gives the last one, so that loads need no branch. */
template <typename T> struct Tile {
    const AttentionOp &op;
    Span span;
    int head_start; /* in a row, in elements */
    int first;      /* in the span */
    int rows;       /* 0 or less if the block has nothing to do */
    int keys;       /* that any of its rows sees */

    DEVICE Tile(const AttentionJob &job, int tile_rows) : op(job.op) {
        unsigned tile = blockIdx.x / op.heads;
        span = job.spans[tile / job.span_tiles];
        head_start = (int)(blockIdx.x % op.heads) * op.head_size;
        /* Causal tiles get slower down the span, so the last starts first. */
        first = (job.span_tiles - 1 - (int)(tile % job.span_tiles)) * tile_rows;
        rows = min(tile_rows, span.rows - first);
        keys = keys_seen_by(rows - 1);
    }

    DEVICE int keys_seen_by(int row) const {
        return span.past + (!op.keys ? 0 : op.causal ? first + min(row, rows - 1) + 1 : span.rows);
    }

    DEVICE float scale() const {
        return op.scale * 1.44269504f;
    }

    DEVICE size_t width() const {
        return (size_t)op.heads * op.head_size;
    }

    DEVICE const T *own(const void *array, int span_row) const {
        return (const T *)array + (size_t)(span.first_row + span_row) * op.stride + head_start;
    }

    DEVICE const T *query(int row) const {
        return own(op.queries, first + min(row, rows - 1));
    }

    DEVICE T *output(int row) const {
        return (T *)op.output + (span.first_row + first + row) * width() + head_start;
    }

    DEVICE T *cached(int slot) const {
        return (T *)op.cache + 2 * width() * slot + head_start;
    }

    /* A cache slot, or the complement of an own row. Apart from token(), so that it can be fetched
     * a step ahead. */
    DEVICE int place(int key) const {
        key = min(key, keys - 1);
        return key >= 0 && key < span.past ? op.words[span.slots + key] : ~(key - span.past);
    }

    DEVICE Token<T> token(int at) const {
        /* Written to compile to selects: lanes differ here. */
        bool is_own = at < 0;
        unsigned row = is_own ? span.first_row + ~at : at;
        unsigned pitch = is_own ? op.stride : 2 * op.heads * op.head_size;
        size_t start = (size_t)row * pitch + head_start;
        return {(const T *)(is_own ? op.keys : op.cache) + start,
                (const T *)(is_own ? op.values : op.cache) + start + (is_own ? 0 : pitch / 2)};
    }

    /* Copies the tile's own keys and values to the cache, N at a time. The last threads go first,
     * since they are the likeliest to have no keys to attend to. */
    template <int N> DEVICE void append() const {
        if (!op.keys || !op.cache)
            return;
        using Piece = Vector<T, N>;
        int pieces = op.head_size / N;
#pragma unroll 1
        for (int i = thread_count() - 1 - thread_index(); i < rows * pieces; i += thread_count()) {
            int row = first + i / pieces, column = i % pieces * N;
            Piece key = *(const Piece *)(own(op.keys, row) + column);
            Piece value = *(const Piece *)(own(op.values, row) + column);
            T *to = cached(op.words[span.slots + span.past + row]) + column;
            *(Piece *)to = key;
            *(Piece *)(to + width()) = value;
        }
    }
};

/* One row's softmax over the keys so far. */
struct Softmax {
    float highest = -INFINITY;
    float sum = 0; /* of this lane's weights */

    /* Takes in the highest of the next scores. Returns the factor for what was summed before. */
    DEVICE float raise(float score) {
        float before = highest;
        highest = fmaxf(highest, score);
        float factor = relative(before);
        sum *= factor;
        return factor;
    }

    DEVICE float relative(float score) const {
        return exp2f(score - (highest == -INFINITY ? 0 : highest));
    }

    DEVICE float weigh(float score) {
        float weight = relative(score);
        sum += weight;
        return weight;
    }
};

/* A row without keys gives zeros. */
DEVICE float softmax_inverse(float sum) {
    return sum == 0 ? 0 : 1 / sum;
}

/* Where warps split the keys, each leaves in shared memory, for each row, its weighted sum of
 * values and its Softmax. */
struct WarpParts {
    float *floats; /* [warp][SHORT_SPAN_ROWS][head_size + 2] */
    int head_size;

    static __host__ DEVICE size_t warp_floats(int head_size) {
        return (size_t)SHORT_SPAN_ROWS * (head_size + 2);
    }

    DEVICE float *values(int warp, int row) const {
        return floats + (warp * SHORT_SPAN_ROWS + row) * (head_size + 2);
    }

    DEVICE Softmax &softmax(int warp, int row) const {
        return *(Softmax *)(values(warp, row) + head_size);
    }

    template <typename T> DEVICE void merge(const Tile<T> &tile) const {
        __syncthreads();
        for (int i = thread_index(); i < tile.rows * head_size; i += thread_count()) {
            int row = i / head_size, column = i % head_size;
            Softmax whole;
            for (int warp = 0; warp < warp_count(); warp++)
                whole.highest = fmaxf(whole.highest, softmax(warp, row).highest);
            float value = 0;
            for (int warp = 0; warp < warp_count(); warp++) {
                float factor = whole.relative(softmax(warp, row).highest);
                whole.sum += factor * softmax(warp, row).sum;
                value += factor * values(warp, row)[column];
            }
            tile.output(row)[column] = T(value * softmax_inverse(whole.sum));
        }
    }
};
