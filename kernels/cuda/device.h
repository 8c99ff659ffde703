/* One opened GPU, as the kernels and the NCCL transport see it. */
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct CudaDevice {
    Device base;
    cudaStream_t compute;  /* every op and copy of the Backend table */
    cudaStream_t transfer; /* NCCL only */
    int capability;        /* 75 for sm_75 */
    int multiprocessors;
    bool starts_early;    /* the card, its driver and the kernels can; see launch.cuh */
    bool weights_changed; /* since the last launch, so the next cannot read them early */
    struct CudaKernels *kernels;
} CudaDevice;

/* False, with `what` and CUDA's reason in the error, unless `result` is cudaSuccess. */
bool cuda_ok(cudaError_t result, const char *what, Error *error);
/* The same, with the device's name in front. */
bool cuda_device_ok(const Device *device, cudaError_t result, const char *what, Error *error);

/* Makes the device current on this thread. */
bool cuda_use(Device *device, Error *error);
/* For clean-up, which has nobody to report to and goes on regardless. */
void cuda_use_quietly(Device *device);

static inline CudaDevice *gpu_of(Device *device) {
    return (CudaDevice *)device;
}

#ifdef __cplusplus
}
#endif
