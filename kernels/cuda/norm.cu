#include "kernels/cuda/norm.cuh"

namespace {

constexpr int MAX_THREADS = 256, THREAD_COLUMNS = 8;

template <int N>
DEVICE Floats<N> normalize(Floats<N> values, RowStatistics statistics, const Norm &norm,
                           int column) {
    Floats<N> gain = load_floats<N>(norm.gain + column), bias = load_floats<N>(norm.bias + column);
#pragma unroll
    for (int i = 0; i < N; i++)
        values.at[i] = statistics.apply(values.at[i], gain.at[i], bias.at[i]);
    return values;
}

/* A block for each row. */
template <int N> __global__ void __launch_bounds__(MAX_THREADS) norm_kernel(NormRows job) {
    size_t row = blockIdx.x, source = (job.row_index ? job.row_index[row] : row) * job.width;
    RowStatistics statistics = {};
    if (job.norm.gain)
        statistics = row_statistics<N, THREAD_COLUMNS / N>(
            (const float *)job.input + source, job.width, job.norm.epsilon, thread_index(),
            thread_count(),
            [](float sum) { return block_reduce(sum, Sum(), shared_memory<float>()); });

    for (int column = thread_index() * N; column < job.pitch; column += thread_count() * N) {
        Floats<N> values = {};
        if (column < job.width) {
            values = load_floats<N>(job.input, job.input_dtype, source + column);
            if (job.norm.gain)
                values = normalize(values, statistics, job.norm, column);
            if (job.normed)
                store_floats(job.normed + row * job.width + column, values);
        }
        store_floats(job.output, job.output_dtype, row * job.pitch + column, values);
    }

    for (size_t i = row * blockDim.x + threadIdx.x; i < (size_t)job.bias_length;
         i += (size_t)gridDim.x * blockDim.x)
        store_floats(job.converted_bias, job.output_dtype, i, Floats<1>{job.bias[i]});
}

Kernel<NormRows> vector_kernel("norm/vector", norm_kernel<4>);
Kernel<NormRows> scalar_kernel("norm/scalar", norm_kernel<1>);

} // namespace

bool norm_rows(CudaDevice *device, const NormRows &job, Error *error) {
    int threads = threads_for(divide_up(job.width, THREAD_COLUMNS), MAX_THREADS);
    return launch(device, job.width % 4 ? scalar_kernel : vector_kernel,
                  {(unsigned)job.rows, threads, MAX_BLOCK_WARPS * sizeof(float)}, job, error);
}

bool cuda_norm(CudaDevice *device, const NormOp *op, Error *error) {
    NormRows job = {};
    job.rows = op->rows;
    job.width = job.pitch = op->width;
    job.input_dtype = job.output_dtype = DTYPE_F32;
    job.input = op->input;
    job.norm = op->norm;
    job.output = op->output;
    return norm_rows(device, job, error);
}
