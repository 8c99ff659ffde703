/* A linear layer: one fused kernel for few rows, else cuBLASLt with a kernel before and after it
 * where needed. */
#include "kernels/cuda/matmul.cuh"

#include <algorithm>
#include <cassert>

#include "kernels/cuda/layout.h"
#include "kernels/cuda/norm.cuh"

namespace {

constexpr int MAX_THREADS = 256, MAX_GRID_Y = 65535;

/* output = activation(product + bias) + residual. The product may be the output. */
struct Epilogue {
    LinearOp op;
    const void *product;
    Dtype product_dtype;
    int product_pitch;
};

template <int N> __global__ void __launch_bounds__(MAX_THREADS) epilogue_kernel(Epilogue job) {
    const LinearOp &op = job.op;
    size_t row = blockIdx.x, outputs = op.weight.outputs, step = (size_t)gridDim.y * blockDim.x * N;
    for (size_t column = ((size_t)blockIdx.y * blockDim.x + threadIdx.x) * N; column < outputs;
         column += step) {
        size_t at = row * outputs + column;
        Floats<N> values =
            load_floats<N>(job.product, job.product_dtype, row * job.product_pitch + column);
        Floats<N> bias = op.bias ? load_floats<N>(op.bias + column) : Floats<N>{};
        Floats<N> residual = op.residual ? load_floats<N>(op.residual + at) : Floats<N>{};
#pragma unroll
        for (int i = 0; i < N; i++)
            values.at[i] = activate(op.activation, values.at[i] + bias.at[i]) + residual.at[i];
        store_floats(op.output, linear_output_dtype(op), at, values);
    }
}

Kernel<Epilogue> vector_epilogue("linear/epilogue-vector", epilogue_kernel<4>);
Kernel<Epilogue> scalar_epilogue("linear/epilogue-scalar", epilogue_kernel<1>);

bool run_epilogue(CudaDevice *device, LinearOp op, const Product &product, Error *error) {
    if (product.residual)
        op.residual = nullptr;
    bool vector = op.weight.outputs % 4 == 0;
    int items = op.weight.outputs / (vector ? 4 : 1), threads = threads_for(items, MAX_THREADS);
    dim3 blocks(op.rows, std::min(divide_up(items, threads), MAX_GRID_Y));
    Epilogue job = {op, product.result, product.shape.result_dtype, product.shape.outputs};
    return launch(device, vector ? vector_epilogue : scalar_epilogue, {blocks, threads, 0}, job,
                  error);
}

/* False where cuBLASLt lacks the activation. Its GELU is the tanh form, of unstated accuracy, so
 * it serves only results that are rounded to 16 bits. */
bool choose_epilogue(const LinearOp &op, cublasLtEpilogue_t *epilogue) {
    if (op.activation == ACTIVATION_NONE)
        *epilogue = op.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    else if (op.activation == ACTIVATION_RELU)
        *epilogue = op.bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    else if (op.activation == ACTIVATION_GELU_TANH && linear_output_dtype(op) != DTYPE_F32)
        *epilogue = op.bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    else
        return false;
    return true;
}

/* Without bias or activation. cuBLASLt only ever sees aligned shapes, so outputs that need padding
 * go to the scratch. */
Product bare_product(const LinearOp &op, const LinearScratch &at) {
    const Matrix &weight = op.weight;
    bool padded = weight.outputs % MATRIX_PADDING;
    bool input_ready = !op.norm.gain && !op.row_index && weight.inputs % MATRIX_PADDING == 0 &&
                       (!op.input_is_f32 || weight.dtype == DTYPE_F32);
    Product product = {};
    product.shape = {(int)size_round_up(op.rows, ROW_ALIGN),
                     (int)matrix_padded(weight.outputs),
                     (int)matrix_padded(weight.inputs),
                     weight.dtype,
                     padded ? DTYPE_F32 : linear_output_dtype(op),
                     CUBLASLT_EPILOGUE_DEFAULT};
    product.weight = weight.data;
    product.input = input_ready ? op.input : op.scratch.data;
    product.residual = padded ? nullptr : op.residual;
    product.result = padded ? (char *)op.scratch.data + at.product : op.output;
    return product;
}

/* Hands the bias and the activation to cuBLASLt if it can take both. */
bool fuse_epilogue(CudaDevice *device, const LinearOp &op, const LinearScratch &at,
                   Product *product, bool *fused, Error *error) {
    Product whole = *product;
    *fused = false;
    if (whole.result != op.output || !choose_epilogue(op, &whole.shape.epilogue))
        return true;
    whole.bias = op.bias;
    if (op.bias && whole.shape.result_dtype != DTYPE_F32) {
        whole.bias = (char *)op.scratch.data + at.bias;
        whole.input = op.scratch.data; /* the input's kernel converts the bias */
    }
    if (!library_supports(device, whole, fused, error))
        return false;
    if (*fused)
        *product = whole;
    return true;
}

bool prepare_input(CudaDevice *device, const LinearOp &op, const Product &product, Error *error) {
    NormRows job = {};
    job.rows = op.rows;
    job.width = op.weight.inputs;
    job.pitch = product.shape.inputs;
    job.input_dtype = op.input_is_f32 ? DTYPE_F32 : op.weight.dtype;
    job.output_dtype = op.weight.dtype;
    job.input = op.input;
    job.row_index = op.row_index;
    job.norm = op.norm;
    job.normed = op.norm.gain ? op.normed : nullptr;
    job.output = op.scratch.data;
    if (product.bias && product.bias != op.bias) {
        job.bias_length = op.weight.outputs;
        job.bias = op.bias;
        job.converted_bias = (void *)product.bias;
    }
    return norm_rows(device, job, error);
}

bool many_rows_linear(CudaDevice *device, const LinearOp &op, Error *error) {
    LinearScratch at =
        linear_scratch(op.weight.dtype, op.rows, op.weight.outputs, op.weight.inputs);
    assert(op.scratch.bytes >= at.end);
    Product product = bare_product(op, at);
    bool fused;
    return fuse_epilogue(device, op, at, &product, &fused, error) &&
           (product.input == op.input || prepare_input(device, op, product, error)) &&
           library_multiply(device, product, error) &&
           (fused || run_epilogue(device, op, product, error));
}

} // namespace

bool cuda_linear(CudaDevice *device, const LinearOp *op, Error *error) {
    if (!dtype_supported(device, op->weight.dtype, error))
        return false;
    return few_rows_applies(*op) ? few_rows_linear(device, *op, error)
                                 : many_rows_linear(device, *op, error);
}
