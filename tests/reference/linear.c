#include <string.h>

#include "base/memory.h"
#include "kernels/check/reference.h"

static void normalize_row(const Norm *norm, int width, const float *input, float *output) {
    if (!norm->gain) {
        memmove(output, input, width * sizeof(float));
        return;
    }
    double mean = 0, variance = 0;
    for (int i = 0; i < width; i++)
        mean += (double)input[i] / width;
    for (int i = 0; i < width; i++)
        variance += (input[i] - mean) * (input[i] - mean) / width;
    double deviation = sqrt(variance + norm->epsilon);
    for (int i = 0; i < width; i++)
        output[i] = (float)((input[i] - mean) / deviation * norm->gain[i] + norm->bias[i]);
}

void reference_norm(const NormOp *op) {
    for (size_t row = 0; row < (size_t)op->rows; row++)
        normalize_row(&op->norm, op->width, op->input + row * op->width,
                      op->output + row * op->width);
}

static double activate(Activation activation, double x) {
    switch (activation) {
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_GELU:
        return x / 2 * (1 + erf(x / sqrt(2)));
    case ACTIVATION_GELU_TANH:
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case ACTIVATION_NONE:
        break;
    }
    return x;
}

bool reference_linear(const LinearOp *op, Error *error) {
    size_t inputs = op->weight.inputs, outputs = op->weight.outputs;
    const float *input = op->input, *weight = op->weight.data;
    float *output = op->output;
    AUTO_FREE float *normed = memory_alloc(inputs, sizeof(float), error);
    if (!normed)
        return false;
    for (int row = 0; row < op->rows; row++) {
        int source = op->row_index ? op->row_index[row] : row;
        normalize_row(&op->norm, (int)inputs, input + source * inputs, normed);
        if (op->normed)
            memcpy(op->normed + row * inputs, normed, inputs * sizeof(float));
        for (size_t column = 0; column < outputs; column++) {
            double sum = op->bias ? op->bias[column] : 0;
            for (size_t i = 0; i < inputs; i++)
                sum += (double)normed[i] * weight[column * inputs + i];
            size_t at = row * outputs + column;
            double residual = op->residual ? op->residual[at] : 0;
            output[at] = (float)(activate(op->activation, sum) + residual);
        }
    }
    return true;
}
