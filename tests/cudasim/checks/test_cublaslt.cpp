#include <cublasLt.h>

#include <memory>

#include "tests/cudasim/checks/standins.h"

#define assert_blas(call) ck_assert_int_eq((call), CUBLAS_STATUS_SUCCESS)

namespace {

cublasLtHandle_t create_library() {
    cublasLtHandle_t handle = nullptr;
    assert_blas(cublasLtCreate(&handle));
    return handle;
}

auto describe(cublasComputeType_t compute, cudaDataType scale, int32_t transpose,
              uint32_t epilogue) {
    cublasLtMatmulDesc_t op = nullptr;
    assert_blas(cublasLtMatmulDescCreate(&op, compute, scale));
    assert_blas(cublasLtMatmulDescSetAttribute(op, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, 4));
    assert_blas(cublasLtMatmulDescSetAttribute(op, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4));
    return std::shared_ptr<cublasLtMatmulDescOpaque_t>(op, cublasLtMatmulDescDestroy);
}

auto layout(cudaDataType type, uint64_t rows, uint64_t columns) {
    cublasLtMatrixLayout_t made = nullptr;
    assert_blas(cublasLtMatrixLayoutCreate(&made, type, rows, columns, (int64_t)rows));
    return std::shared_ptr<cublasLtMatrixLayoutOpaque_t>(made, cublasLtMatrixLayoutDestroy);
}

/* D (2x2) = relu(A' B + C + bias), with A and B 3x2. */
struct Product {
    cudaDataType a_type = CUDA_R_32F, b_type = CUDA_R_32F, d_type = CUDA_R_32F;
    uint64_t b_rows = 3;
    size_t a_offset = 0;
    float result[4] = {};

    cublasStatus_t run() {
        cudaStream_t stream = stream_on(0);
        const float inputs[][6] = {{1, 2, 3, 4, 5, 6}, {1, 0, -1, 2, 1, 0}, {1, 9, 1, 1}, {0, 100}};
        float *device[4];
        for (int i = 0; i < 4; i++) {
            device[i] = device_floats(16);
            assert_cuda(cudaMemcpyAsync(device[i], inputs[i], sizeof inputs[i],
                                        cudaMemcpyHostToDevice, stream));
        }
        cublasLtHandle_t handle = create_library();
        auto op =
            describe(CUBLAS_COMPUTE_32F, CUDA_R_32F, CUBLAS_OP_T, CUBLASLT_EPILOGUE_RELU_BIAS);
        assert_blas(cublasLtMatmulDescSetAttribute(op.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                                   &device[3], 8));
        auto a = layout(a_type, 3, 2), b = layout(b_type, b_rows, 2), d = layout(d_type, 2, 2);
        const float one = 1;
        cublasStatus_t status = cublasLtMatmul(
            handle, op.get(), &one, device[0] + a_offset, a.get(), device[1], b.get(), &one,
            device[2], d.get(), device[2], d.get(), nullptr, nullptr, 0, stream);
        assert_cuda(
            cudaMemcpyAsync(result, device[2], sizeof result, cudaMemcpyDeviceToHost, stream));
        assert_cuda(cudaStreamSynchronize(stream));
        return status;
    }
};

void assert_rejected(Product product, const char *reason) {
    cublasStatus_t status = product.run();
    ck_assert_int_ne(status, CUBLAS_STATUS_SUCCESS);
    assert_contains(cublasLtGetStatusString(status), reason);
}

/* D = A' B in int8, all of them square. */
struct Int8Product {
    uint64_t side = 4;
    int32_t transpose = CUBLAS_OP_T, epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    cudaDataType d_type = CUDA_R_32I;
    cudaStream_t stream = stream_on(0);
    float *input = device_floats(64), *output = device_floats(64);
    cublasLtHandle_t handle = create_library();

    cublasStatus_t run() const {
        auto op = describe(CUBLAS_COMPUTE_32I, CUDA_R_32I, transpose, epilogue);
        auto a = layout(CUDA_R_8I, side, side), d = layout(d_type, side, side);
        const int32_t one = 1, zero = 0;
        return cublasLtMatmul(handle, op.get(), &one, input, a.get(), input, a.get(), &zero, output,
                              d.get(), output, d.get(), nullptr, nullptr, 0, stream);
    }
};

void assert_int8_rejected(Int8Product product, const char *reason) {
    cublasStatus_t status = product.run();
    ck_assert_int_eq(status, CUBLAS_STATUS_NOT_SUPPORTED);
    assert_contains(cublasLtGetStatusString(status), reason);
}

} // namespace

START_TEST(a_product_is_column_major) {
    Product product;
    assert_blas(product.run());
    const float by_hand[] = {0, -2 + 9 + 100, 4 + 1, 13 + 1 + 100};
    for (int i = 0; i < 4; i++)
        ck_assert_float_eq(product.result[i], by_hand[i]);
}
END_TEST

START_TEST(bad_arguments_are_refused) {
    assert_rejected({CUDA_R_16F, CUDA_R_32F}, "combination of types");
    assert_rejected({CUDA_R_32F, CUDA_R_32F, CUDA_R_16F}, "combination of types");
    assert_rejected({CUDA_R_16BF, CUDA_R_16BF}, "sm_80");
    assert_rejected({CUDA_R_16F, CUDA_R_16F, CUDA_R_16F}, "reductions");
    assert_rejected({CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, 2}, "shapes");
    assert_rejected({CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, 3, 1}, "aligned");
}
END_TEST

START_TEST(int8_has_its_own_rules) {
    assert_blas(Int8Product{}.run());
    assert_int8_rejected({6}, "multiples of 4");
    assert_int8_rejected({4, CUBLAS_OP_N}, "A transposed");
    assert_int8_rejected({4, CUBLAS_OP_T, CUBLASLT_EPILOGUE_RELU}, "no epilogue");
    assert_int8_rejected({4, CUBLAS_OP_T, CUBLASLT_EPILOGUE_DEFAULT, CUDA_R_16F},
                         "combination of types");
}
END_TEST

START_TEST(int8_needs_dp4a) {
    setenv("CUDASIM_CAPABILITY", "60", 1);
    assert_int8_rejected({}, "sm_61");
}
END_TEST

START_TEST(no_new_shape_runs_while_a_transfer_waits) {
    Int8Product known, unknown = {8};
    assert_blas(known.run());
    start_waiting_transfer();
    assert_cuda(cudaSetDevice(0));
    assert_blas(known.run());
    cublasStatus_t status = unknown.run();
    ck_assert_int_ne(status, CUBLAS_STATUS_SUCCESS);
    assert_contains(cublasLtGetStatusString(status), "can deadlock");
}
END_TEST

void add_cublaslt_tests(TCase *tests) {
    tcase_add_test(tests, a_product_is_column_major);
    tcase_add_test(tests, bad_arguments_are_refused);
    tcase_add_test(tests, int8_has_its_own_rules);
    tcase_add_test(tests, int8_needs_dp4a);
    tcase_add_test(tests, no_new_shape_runs_while_a_transfer_waits);
}
