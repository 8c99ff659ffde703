/* The Backend table of a GPU. Any thread may call, so every entry first selects the device. */
#include "kernels/cuda/device.h"

#include <string.h>

#include "base/memory.h"
#include "kernels/cuda/gpus.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/streams.h"

extern "C" const Backend layerspan_cuda_backend;

bool cuda_ok(cudaError_t result, const char *what, Error *error) {
    if (result == cudaSuccess)
        return true;
    return error_set(error, result == cudaErrorMemoryAllocation ? STATUS_NO_FIT : STATUS_FAILED,
                     "%s: %s", what, cudaGetErrorString(result));
}

bool cuda_device_ok(const Device *device, cudaError_t result, const char *what, Error *error) {
    return cuda_ok(result, what, error) || error_wrap(error, "cuda:%d", device->index);
}

bool cuda_use(Device *device, Error *error) {
    return cuda_device_ok(device, cudaSetDevice(device->index), "selecting the GPU", error);
}

void cuda_use_quietly(Device *device) {
    Error ignored;
    cuda_use(device, &ignored);
}

static void device_close(Device *device) {
    if (!device)
        return;
    CudaDevice *gpu = gpu_of(device);
    cuda_use_quietly(device);
    streams_destroy(gpu);
    cuda_kernels_destroy(gpu);
    free(gpu);
}

static Device *device_open(const DeviceOptions *options, Error *error) {
    GpuInfo info;
    if (!cuda_describe_gpu(options->index, &info, error))
        return nullptr;
    auto *gpu = static_cast<CudaDevice *>(memory_alloc(1, sizeof(CudaDevice), error));
    if (!gpu)
        return nullptr;
    gpu->base.backend = &layerspan_cuda_backend;
    gpu->base.index = options->index;
    memcpy(gpu->base.pci_address, info.pci_address, sizeof gpu->base.pci_address);
    gpu->capability = info.capability;
    gpu->multiprocessors = info.multiprocessors;
    if (streams_create(gpu, error) && cuda_kernels_create(gpu, &info, error))
        return &gpu->base;
    error_format_context(error, "cuda:%d", options->index);
    device_close(&gpu->base);
    return nullptr;
}

/* CUDA answers a size of zero with NULL, which here means failure. */
static size_t at_least_one(size_t bytes) {
    return bytes ? bytes : 1;
}

static void *device_alloc(Device *device, size_t bytes, Error *error) {
    void *memory = nullptr;
    if (!cuda_use(device, error))
        return nullptr;
    if (cuda_ok(cudaMalloc(&memory, at_least_one(bytes)), "device memory", error))
        return memory;
    error_format_context(error, "cuda:%d: allocating %zu bytes", device->index, bytes);
    return nullptr;
}

static void device_release(Device *device, void *memory, size_t /*bytes*/) {
    if (!memory)
        return;
    cuda_use_quietly(device);
    cudaFree(memory);
}

static void *device_alloc_host(Device *device, size_t bytes, Error *error) {
    void *memory = nullptr;
    if (!cuda_use(device, error))
        return nullptr;
    if (cuda_ok(cudaHostAlloc(&memory, at_least_one(bytes), cudaHostAllocPortable),
                "pinned host memory", error))
        return memory;
    error_format_context(error, "allocating %zu bytes", bytes);
    return nullptr;
}

static void device_release_host(Device *device, void *memory) {
    if (!memory)
        return;
    cuda_use_quietly(device);
    cudaFreeHost(memory);
}

template <cudaMemcpyKind kind>
static bool device_copy(Device *device, void *to, const void *from, size_t bytes, Error *error) {
    return cuda_use(device, error) &&
           cuda_device_ok(device, cudaMemcpyAsync(to, from, bytes, kind, gpu_of(device)->compute),
                          "copying", error);
}

static bool device_load_matrix(Device *device, const Matrix *matrix, int first, int count,
                               const float *host, Error *error) {
    bool ok = cuda_use(device, error) &&
              cuda_load_matrix(gpu_of(device), matrix, first, count, host, error);
    gpu_of(device)->weights_changed = true;
    return ok;
}

template <typename Op, bool (*queue)(CudaDevice *, const Op *, Error *)>
static bool device_run(Device *device, const Op *op, Error *error) {
    return cuda_use(device, error) &&
           (queue(gpu_of(device), op, error) || error_wrap(error, "cuda:%d", device->index));
}

static bool device_tune_linear(Device *device, const LinearOp *op, Scratch weights, Error *error) {
    return cuda_use(device, error) && cuda_tune_linear(gpu_of(device), op, weights, error);
}

static bool device_clear(Device *device, void *memory, size_t bytes, Error *error) {
    return cuda_use(device, error) &&
           cuda_device_ok(device, cudaMemsetAsync(memory, 0, bytes, gpu_of(device)->compute),
                          "clearing", error);
}

static bool device_read_matrix(Device *device, const Matrix *matrix, int first, int count,
                               float *host, Error *error) {
    return cuda_use(device, error) &&
           cuda_read_matrix(gpu_of(device), matrix, first, count, host, error) &&
           streams_finish(device, error);
}

static bool device_round_matrix(Device *device, const Matrix *from, const Matrix *to,
                                Error *error) {
    return cuda_use(device, error) && cuda_round_matrix(gpu_of(device), from, to, error);
}

static const TrainKernels train_kernels = {
    .clear = device_clear,
    .read_matrix = device_read_matrix,
    .round_matrix = device_round_matrix,
    .blend = device_run<BlendOp, cuda_blend>,
    .blend_gradient = device_run<BlendGradientOp, cuda_blend_gradient>,
    .norm_gradient = device_run<NormGradientOp, cuda_norm_gradient>,
    .product = device_run<ProductOp, cuda_product>,

    .attention = device_run<SequenceAttentionOp, cuda_sequence_attention>,
    .attention_gradient = device_run<AttentionGradientOp, cuda_attention_gradient>,

    .loss = device_run<LossOp, cuda_loss>,
    .gather = device_run<GatherOp, cuda_gather>,
    .gather_gradient = device_run<GatherGradientOp, cuda_gather_gradient>,
    .squares = device_run<SquaresOp, cuda_squares>,
    .adam = device_run<AdamOp, cuda_adam>,
};

const Backend layerspan_cuda_backend = {
    .name = "cuda",
    .sizes = &cuda_sizes,
    .count_gpus = cuda_count_gpus,
    .describe_gpu = cuda_describe_gpu,
    .locate_gpu = cuda_locate_gpu,
    .open = device_open,
    .close = device_close,
    .adopt_thread = nullptr,
    .on_every_thread = nullptr,
    .alloc = device_alloc,
    .release = device_release,
    .alloc_host = device_alloc_host,
    .release_host = device_release_host,
    .upload = device_copy<cudaMemcpyHostToDevice>,
    .download = device_copy<cudaMemcpyDeviceToHost>,
    .copy = device_copy<cudaMemcpyDeviceToDevice>,
    .load_matrix = device_load_matrix,
    .finish = streams_finish,
    .check = streams_check,
    .create_fence = fence_create,
    .destroy_fence = fence_destroy,
    .record_fence = fence_record,
    .wait_fence = fence_wait,
    .create_timed_fence = fence_create_timed,
    .time_fences = fence_interval,
    .begin_graph = graph_begin,
    .end_graph = graph_end,
    .launch_graph = graph_launch,
    .destroy_graph = graph_destroy,
    .norm = device_run<NormOp, cuda_norm>,
    .linear = device_run<LinearOp, cuda_linear>,
    .attention = device_run<AttentionOp, cuda_attention>,
    .scatter = device_run<ScatterOp, cuda_scatter>,
    .select = device_run<SelectOp, cuda_select>,
    .head = nullptr,
    .tune_linear = device_tune_linear,
    .train = &train_kernels,
};
