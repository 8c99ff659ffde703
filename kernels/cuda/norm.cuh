/* Layer normalisation, as a kernel of its own and as a part of others. */
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/numbers.cuh"

struct RowStatistics {
    float mean, inverse_deviation;

    DEVICE float apply(float value, float gain, float bias) const {
        return (value - mean) * inverse_deviation * gain + bias;
    }
};

/* By `threads` threads together, each with BATCH loads in flight, whose values `total` adds up. The
 * second pass, served by the cache, keeps a large mean from swamping the variance. */
template <int N, int BATCH, typename Total>
DEVICE RowStatistics row_statistics(const float *row, int width, float epsilon, int thread,
                                    int threads, Total total) {
    auto mean_of = [&](auto term) {
        float sum = 0;
        for (int first = thread * N; first < width; first += BATCH * threads * N) {
            Floats<N> batch[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                batch[i] = load_floats<N>(row + min(first + i * threads * N, width - N));
#pragma unroll
            for (int i = 0; i < BATCH * N; i++)
                sum += first + i / N * threads * N < width ? term(batch[i / N].at[i % N]) : 0;
        }
        return total(sum) / (float)width;
    };
    float mean = mean_of([](float value) { return value; });
    float variance = mean_of([mean](float value) { return (value - mean) * (value - mean); });
    return {mean, 1 / sqrtf(variance + epsilon)};
}

/* output = norm(input[row_index]), converted, and padded with zeros to `pitch`. */
struct NormRows {
    int rows, width, pitch;
    Dtype input_dtype, output_dtype; /* the input is f32 with a norm */
    int bias_length;
    const void *input;
    const int32_t *row_index; /* may be NULL */
    Norm norm;
    float *normed; /* [rows][width]; may be NULL */
    void *output;
    /* Converted too, to save the product that follows a launch. */
    const float *bias;
    void *converted_bias;
};

bool norm_rows(CudaDevice *device, const NormRows &job, Error *error);
