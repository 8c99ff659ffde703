/* The CPU device, shared by the files that implement cpu_backend. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/onednn.h"

typedef struct {
    Device base;
    Team team;
    const CpuKernels *kernels;
    Onednn *onednn;
} CpuDevice;

static inline bool cpu_require_f32(Dtype dtype, Error *error) {
    return dtype == DTYPE_F32 ||
           error_set(error, STATUS_INVALID, "the CPU runs f32 only, not %s", dtype_name(dtype));
}

bool cpu_load_matrix(Device *device, const Matrix *matrix, int first, int count, const float *host,
                     Error *error);
bool cpu_linear(Device *device, const LinearOp *op, Error *error);
