/* Streams weights in: the host fills one pinned buffer while the other is copied and converted. */
#include <algorithm>
#include <cstring>

#include "kernels/cuda/layout.h"
#include "kernels/cuda/numbers.cuh"
#include "kernels/cuda/state.cuh"

namespace {

constexpr int THREADS = 256, BLOCK_WEIGHTS = 16 * THREADS;

/* Consecutive weights, which may start and end within a row. */
struct Piece {
    Matrix matrix;
    size_t pitch;
    const float *weights;
    size_t first_row;
    int first_column, count;
};

__global__ void store_weights(Piece piece) {
    const Matrix &matrix = piece.matrix;
    int first = (int)blockIdx.x * BLOCK_WEIGHTS, end = min(first + BLOCK_WEIGHTS, piece.count);
    for (int i = first + thread_index(); i < end; i += THREADS) {
        unsigned at = (unsigned)piece.first_column + i, column = at % matrix.inputs;
        size_t row_start = (piece.first_row + at / matrix.inputs) * piece.pitch;
        store_floats(matrix.data, matrix.dtype, row_start + column, Floats<1>{piece.weights[i]});
        if (column + 1 == (unsigned)matrix.inputs)
            for (size_t padding = matrix.inputs; padding < piece.pitch; padding++)
                store_floats(matrix.data, matrix.dtype, row_start + padding, Floats<1>{0});
    }
}

Kernel<Piece> store_kernel("weights/store", store_weights);

/* Into the workspace. */
bool stage_weights(CudaDevice *device, const float *host, size_t bytes, Error *error) {
    CudaKernels *kernels = device->kernels;
    const Staging &staging = kernels->staging[kernels->next_staging];
    kernels->next_staging = (kernels->next_staging + 1) % STAGING_BUFFERS;
    if (!cuda_ok(cudaEventSynchronize(staging.copied), "waiting for a copy of weights", error))
        return false;
    memcpy(staging.host, host, bytes);
    return cuda_ok(cudaMemcpyAsync(kernels->workspace, staging.host, bytes, cudaMemcpyHostToDevice,
                                   device->compute),
                   "copying weights", error) &&
           cuda_ok(cudaEventRecord(staging.copied, device->compute), "copying weights", error);
}

} // namespace

bool staging_create(CudaKernels *kernels, Error *error) {
    for (Staging &staging : kernels->staging)
        if (!cuda_ok(cudaHostAlloc((void **)&staging.host, STAGING_BYTES, cudaHostAllocDefault),
                     "allocating pinned memory for weights", error) ||
            !cuda_ok(cudaEventCreateWithFlags(&staging.copied, cudaEventDisableTiming),
                     "creating an event", error))
            return false;
    return true;
}

void staging_destroy(CudaKernels *kernels) {
    for (Staging &staging : kernels->staging) {
        if (staging.copied)
            cudaEventDestroy(staging.copied);
        if (staging.host)
            cudaFreeHost(staging.host);
    }
}

bool cuda_load_matrix(CudaDevice *device, const Matrix *matrix, int first, int count,
                      const float *host, Error *error) {
    size_t inputs = matrix->inputs, total = count * inputs;
    for (size_t done = 0; done < total;) {
        size_t length = std::min(total - done, STAGING_BYTES / sizeof(float));
        Piece piece = {*matrix,
                       matrix_padded(matrix->inputs),
                       (const float *)device->kernels->workspace,
                       first + done / inputs,
                       (int)(done % inputs),
                       (int)length};
        LaunchShape shape = {(unsigned)divide_up(piece.count, BLOCK_WEIGHTS), THREADS, 0};
        if (!stage_weights(device, host + done, length * sizeof(float), error) ||
            !launch(device, store_kernel, shape, piece, error))
            return false;
        done += length;
    }
    return true;
}
