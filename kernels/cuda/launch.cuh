/* The one way to launch a kernel. */
#pragma once

#include <cuda_runtime.h>

#include <atomic>

#include "kernels/cuda/device.h"
#include "kernels/cuda/kernels.h"

/* What a block may have without opting in to more. */
constexpr size_t SHARED_LIMIT_BYTES = 48 << 10;

/* Defined at namespace scope only. Each joins a list, by which all are loaded and counted. */
struct Variant {
    explicit Variant(const char *variant_name, const void *kernel_function = nullptr) noexcept;

    const char *name;
    const void *function; /* NULL for a library call */
    Variant *next;
    std::atomic<uint64_t> launches{0};
};

template <typename Arguments> struct Kernel : Variant {
    Kernel(const char *variant_name, void (*kernel)(Arguments)) noexcept
        : Variant(variant_name, (const void *)kernel) {}
};

struct LaunchShape {
    dim3 blocks;
    int threads; /* whole warps */
    size_t shared_bytes;
};

template <typename Arguments>
bool launch(CudaDevice *device, Kernel<Arguments> &kernel, LaunchShape shape, Arguments arguments,
            Error *error) {
    kernel.launches.fetch_add(1, std::memory_order_relaxed);
#ifdef LAYERSPAN_CUDASIM
    simt_clear_padding(&arguments);
    auto run_grid = [function = (void (*)(Arguments))kernel.function, shape, arguments] {
        simt_run_grid(shape.blocks, shape.threads, shape.shared_bytes,
                      [&] { function(arguments); });
    };
    cudaError_t result =
        cudasim_launch(kernel.function, shape.blocks, shape.threads, shape.shared_bytes,
                       device->compute, run_grid, &arguments, sizeof arguments);
#else
    void *list[] = {&arguments};
    cudaError_t result = cudaLaunchKernel(kernel.function, shape.blocks, shape.threads, list,
                                          shape.shared_bytes, device->compute);
#endif
    return cuda_ok(result, kernel.name, error);
}

/* The block's LaunchShape.shared_bytes, aligned to 16. */
template <typename T> __device__ __forceinline__ T *shared_memory() {
#ifdef LAYERSPAN_CUDASIM
    return (T *)simt_shared_memory;
#else
    extern __shared__ uint4 dynamic_shared_memory[];
    return (T *)dynamic_shared_memory;
#endif
}

bool dtype_supported(const CudaDevice *device, Dtype dtype, Error *error);
