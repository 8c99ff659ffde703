#include "kernels/cuda/device.h"

bool cuda_ok(cudaError_t result, const char *what, Error *error) {
    if (result == cudaSuccess)
        return true;
    return error_set(error, result == cudaErrorMemoryAllocation ? STATUS_NO_FIT : STATUS_FAILED,
                     "%s: %s", what, cudaGetErrorString(result));
}

bool cuda_use(Device *device, Error *error) {
    return cuda_ok(cudaSetDevice(device->index), "selecting the GPU", error);
}
