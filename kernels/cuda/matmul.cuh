/* The parts of a linear layer. */
#pragma once

#include <cublasLt.h>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/numbers.cuh"

/* NaN stays NaN. */
DEVICE float activate(Activation activation, float x) {
    switch (activation) {
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_GELU:
        return 0.5f * x * (1 + erff(x * 0.70710678f));
    case ACTIVATION_GELU_TANH:
        return 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
    case ACTIVATION_SILU:
        return x / (1 + expf(-x));
    default:
        return x;
    }
}

__host__ DEVICE Dtype linear_output_dtype(const LinearOp &op) {
    return op.output_is_f32 ? DTYPE_F32 : op.weight.dtype;
}

/* The whole op in one kernel, where it applies. */
bool few_rows_applies(const LinearOp &op);
bool few_rows_linear(CudaDevice *device, const LinearOp &op, Error *error);

/* result = epilogue(input x weight' + residual), by cuBLASLt. */
struct ProductShape {
    int rows, outputs, inputs; /* with their padding */
    Dtype dtype, result_dtype;
    cublasLtEpilogue_t epilogue;
};

struct Product {
    ProductShape shape;
    const void *weight, *input;
    const void *bias, *residual; /* in the result's dtype; may be NULL */
    void *result;
};

/* Whether cuBLASLt has a kernel for the product on this device. */
bool library_supports(CudaDevice *device, const Product &product, bool *supported, Error *error);
bool library_multiply(CudaDevice *device, const Product &product, Error *error);
