/* Making, filling and destroying cuBLASLt's handle and descriptors. */
#include <cstring>

#include "tests/cudasim/cublaslt.h"
#include "tests/cudasim/memory.h"
#include "tests/cudasim/streams.h"

using namespace cudasim;

namespace {

constexpr size_t LIBRARY_BYTES = 32 * MIB;

template <typename Field> void set(Field &field, const void *value, size_t bytes) {
    require(value && bytes == sizeof field, "the attribute has another size");
    memcpy(&field, value, sizeof field);
}

/* On the heap, where LeakSanitizer sees it. */
template <typename Opaque, typename Contents> void create(Opaque **opaque, Contents value) {
    *opaque = new Opaque;
    contents<Contents>(*opaque) = value;
}

template <typename Opaque> cublasStatus_t destroy(const char *name, Opaque *opaque) {
    return blas_status(releasing_call(name, [&] {
        delete opaque;
        return nullptr;
    }));
}

} // namespace

cublasStatus_t cudasim::blas_status(cudaError_t result) {
    switch (result) {
    case cudaSuccess:
        return CUBLAS_STATUS_SUCCESS;
    case cudaErrorInvalidValue:
        return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorNotSupported:
        return CUBLAS_STATUS_NOT_SUPPORTED;
    case cudaErrorMemoryAllocation:
        return CUBLAS_STATUS_ALLOC_FAILED;
    default:
        return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    return blas_status(call(__func__, [&] {
        require_not_capturing();
        require_no_waiting_transfer();
        charge(current_gpu(), LIBRARY_BYTES);
        *lightHandle = create_handle<cublasLtContext>();
        (*lightHandle)->gpu = &current_gpu();
    }));
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
    return blas_status(releasing_call(__func__, [&] {
        alive(lightHandle).gpu->used_bytes -= LIBRARY_BYTES;
        lightHandle->alive = false;
        return lightHandle->gpu;
    }));
}

size_t cublasLtGetVersion() {
    return CUBLAS_VERSION;
}

const char *cublasLtGetStatusString(cublasStatus_t /*status*/) {
    return last_reason().c_str();
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    return blas_status(call(__func__, [&] {
        Description description;
        description.whole = computeType == CUBLAS_COMPUTE_32I && scaleType == CUDA_R_32I;
        require_supported(description.whole ||
                              (computeType == CUBLAS_COMPUTE_32F && scaleType == CUDA_R_32F),
                          "only f32 or int32 sums, with scales of that type, are simulated");
        create(matmulDesc, description);
    }));
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
    return destroy(__func__, matmulDesc);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    return blas_status(call(__func__, [&] {
        auto &description = contents<Description>(matmulDesc);
        switch (attr) {
        case CUBLASLT_MATMUL_DESC_TRANSA:
            return set(description.transpose_a, buf, sizeInBytes);
        case CUBLASLT_MATMUL_DESC_TRANSB:
            return set(description.transpose_b, buf, sizeInBytes);
        case CUBLASLT_MATMUL_DESC_EPILOGUE:
            return set(description.epilogue, buf, sizeInBytes);
        case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
            return set(description.bias, buf, sizeInBytes);
        default:
            refuse(cudaErrorNotSupported, text("attribute %d is not simulated", attr));
        }
    }));
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    return blas_status(call(__func__, [&] {
        require_supported(type == CUDA_R_32F || type == CUDA_R_16F || type == CUDA_R_16BF ||
                              type == CUDA_R_8I || type == CUDA_R_32I,
                          "only f32, f16, bf16, int8 and int32 are simulated");
        require(rows > 0 && cols > 0 && ld >= (int64_t)rows,
                "a matrix is empty, or its leading dimension is less than its rows");
        create(matLayout, Layout{type, rows, cols, ld});
    }));
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    return destroy(__func__, matLayout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    return blas_status(call(__func__, [&] { create(pref, Preference{}); }));
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
    return destroy(__func__, pref);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    return blas_status(call(__func__, [&] {
        auto &preference = contents<Preference>(pref);
        if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
            return set(preference.workspace_bytes, buf, sizeInBytes);
        require_supported(attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                          "the attribute is not simulated");
        set(preference.reductions, buf, sizeInBytes);
    }));
}
