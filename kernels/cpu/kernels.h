/* The vector kernels, built once for each instruction set. */
#pragma once

#include "kernels/cpu/team.h"
#include "kernels/ops.h"

/* output[row] = norm(input[row_index[row]]) */
typedef struct {
    NormOp op;
    const int32_t *row_index; /* may be NULL */
} GatherOp;

typedef struct {
    Job *norm;      /* takes a GatherOp */
    Job *matmul;    /* takes a LinearOp, and ignores its norm and row_index */
    Job *attention; /* takes an AttentionOp */
    Job *select;    /* takes a SelectOp */
} CpuKernels;

extern const CpuKernels cpu_baseline_kernels, cpu_avx2_kernels, cpu_avx512_kernels;
