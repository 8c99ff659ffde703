/* What the kernels of select share. */
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/numbers.cuh"

/* Of a row whose rules were applied in place. */
struct EditedRow {
    float log_sum_exp;
    float lowest_kept;
};

/* The sum of exp(logit) over some logits, as sum x exp(highest). NaN and +inf make it NaN. */
struct ExpSum {
    float highest, sum;

    /* exp(value - highest), or 0 while all is -inf. */
    DEVICE float relative(float value) const {
        return expf(value - (highest == -INFINITY ? 0 : highest));
    }

    DEVICE float logarithm() const {
        return highest + logf(sum);
    }
};

DEVICE ExpSum block_exp_sum(ExpSum own, float *spare) {
    ExpSum whole = {block_reduce(own.highest, Highest(), spare), 0};
    whole.sum = block_reduce(own.sum * whole.relative(own.highest), Sum(), spare);
    return whole;
}

struct SelectJob {
    SelectOp op;
    EditedRow *edited; /* [rows] */
    ExpSum *sums;      /* [rows][chunks] */
    uint64_t *best;    /* [rows][chunks][max_candidates] */
    int chunks;
};

/* Penalties and sampling need the whole row before any candidate is known. Other rows are read
 * once and never written. */
DEVICE bool needs_editing(const SelectRule &rule) {
    return rule.sample || rule.penalized > 0;
}

/* Turns those rows' logits into scores, and fills job.edited. */
bool select_edit_rows(CudaDevice *device, const SelectJob &job, Error *error);

/* Unsigned numbers in the order of the floats, with -0 as 0. */
DEVICE uint32_t ordered_bits(float value) {
    uint32_t bits = __float_as_uint(value + 0.0f);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

DEVICE float ordered_value(uint32_t bits) {
    return __uint_as_float(bits >> 31 ? bits & 0x7fffffffu : ~bits);
}

/* Four logits from a multiple of 4; those past the vocabulary are -inf. */
DEVICE Floats<4> load_logits(const float *row, int token, int vocabulary) {
    Floats<4> logits = load_floats<4>(row + min(token, (vocabulary - 1) / 4 * 4));
#pragma unroll
    for (int i = 0; i < 4; i++)
        logits.at[i] = token + i < vocabulary ? logits.at[i] : -INFINITY;
    return logits;
}
