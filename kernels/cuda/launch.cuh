/* The one way to launch a kernel. */
#pragma once

#include <cuda_runtime.h>

#include <atomic>

#include "kernels/cuda/device.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/warp.cuh"

/* What a block may have on every card. No kernel opts in to more. */
constexpr size_t SHARED_LIMIT_BYTES = 48 << 10;

/* From sm_90, an EARLY kernel may start while the kernel before it still runs. Every thread of it
 * must call wait_for_earlier_kernels(), at one place and before any return. Until then it may write
 * only shared memory, and read only weights and what no kernel writes. It must never read what a
 * kernel writes through __ldg or __restrict__, because the compiler moves such loads above the
 * wait.
 */
enum class Start { ORDERED, EARLY };

/* Defined at namespace scope only. Each joins a list, by which all are loaded and counted. */
struct Variant {
    explicit Variant(const char *variant_name, const void *kernel_function = nullptr) noexcept;

    const char *name;
    const void *function; /* NULL for a library call */
    Variant *next;
    std::atomic<uint64_t> launches{0};
};

template <typename Arguments> struct Kernel : Variant {
    Kernel(const char *variant_name, void (*kernel)(Arguments),
           Start when = Start::ORDERED) noexcept
        : Variant(variant_name, (const void *)kernel), start(when) {}

    Start start;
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
    bool early = kernel.start == Start::EARLY && device->starts_early && !device->weights_changed;
    device->weights_changed = false;
#ifdef LAYERSPAN_CUDASIM
    simt_clear_padding(&arguments);
    auto start_grid = [function = (void (*)(Arguments))kernel.function, shape, arguments, early] {
        return simt_start_grid(
            shape.blocks, shape.threads, shape.shared_bytes, [=] { function(arguments); }, early);
    };
    cudaError_t result =
        cudasim_launch(kernel.function, shape.blocks, shape.threads, shape.shared_bytes,
                       device->compute, start_grid, early, &arguments, sizeof arguments);
#else
    void *list[] = {&arguments};
    cudaLaunchAttribute overlap = {};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {shape.blocks,       dim3(shape.threads),
                                 shape.shared_bytes, device->compute,
                                 &overlap,           early ? 1u : 0u};
    cudaError_t result = cudaLaunchKernelExC(&config, kernel.function, list);
#endif
    return cuda_ok(result, kernel.name, error);
}

/* Returns once all earlier kernels have finished and their writes can be seen. */
DEVICE void wait_for_earlier_kernels() {
#if defined(LAYERSPAN_CUDASIM)
    simt_wait_for_earlier_grids();
#elif __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* An EARLY successor may start once every block has called this or ended. It promises nothing about
 * memory. An EARLY kernel calls it after its wait, so that at most two kernels share the card. */
DEVICE void let_next_kernel_start() {
#if defined(LAYERSPAN_CUDASIM)
    simt_let_next_grid_start();
#elif __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/* The block's LaunchShape.shared_bytes, aligned to 16. */
template <typename T> DEVICE T *shared_memory() {
#ifdef LAYERSPAN_CUDASIM
    return (T *)simt_shared_memory;
#else
    extern __shared__ uint4 dynamic_shared_memory[];
    return (T *)dynamic_shared_memory;
#endif
}

bool dtype_supported(const CudaDevice *device, Dtype dtype, Error *error);
