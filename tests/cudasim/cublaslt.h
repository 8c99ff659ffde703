/* What lies behind cuBLASLt's opaque descriptors, and the frame around its calls. */
#pragma once

#include "tests/cudasim/machine.h"
#include "tests/cudasim/matmul.h"

struct cublasLtContext {
    bool alive;
    cudasim::Gpu *gpu;
};

namespace cudasim {

struct Description {
    int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
    uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    const void *bias = nullptr;
    bool whole = false; /* sums and scales are int32 */
};

struct Preference {
    uint64_t workspace_bytes = 0;
    uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
};

/* Each lives inside the library's opaque struct. */
template <typename Contents, typename Opaque> Contents &contents(Opaque *opaque) {
    static_assert(sizeof(Contents) <= sizeof(Opaque));
    require(opaque, "a descriptor is NULL");
    return *reinterpret_cast<Contents *>(const_cast<std::remove_const_t<Opaque> *>(opaque));
}

cublasStatus_t blas_status(cudaError_t result);

inline void require_supported(bool holds, const char *rule) {
    require(holds, rule, cudaErrorNotSupported);
}

} // namespace cudasim
