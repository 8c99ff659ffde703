/* The CPU device, shared by the files that implement cpu_backend. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stand_ins.h"

typedef struct {
    Device base;
    Team team;
    StandIns stand_ins; /* until a thread is adopted */
    const CpuKernels *kernels;
} CpuDevice;

extern const TrainKernels cpu_train_kernels;

bool cpu_load_matrix(Device *device, const Matrix *matrix, int first, int count, const float *host,
                     Error *error);
bool cpu_linear(Device *device, const LinearOp *op, Error *error);
bool cpu_head(Device *device, const LinearOp *linear, const SelectOp *select, Error *error);
