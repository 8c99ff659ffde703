/* cuBLASLt's products and their argument checks: column-major, with 32-bit sums. */
#include "tests/cudasim/cublaslt.h"

#include <algorithm>

#include "tests/cudasim/faults.h"
#include "tests/cudasim/memory.h"
#include "tests/cudasim/traffic.h"

using namespace cudasim;

namespace {

/* The first is what a preference promises by default, and what a workspace needs. */
constexpr size_t ALIGN_BYTES = 256, VECTOR_BYTES = 16;

/* The heuristic picks a kernel that needs all that it was promised. */
struct Algorithm {
    Preference preference;
    uint64_t kind;
};

void check_types(const Matmul &op, const Description &description) {
    cudaDataType input = op.a_layout.type, output = op.d_layout.type;
    bool floats =
        input != CUDA_R_8I && input != CUDA_R_32I && (output == input || output == CUDA_R_32F);
    require_supported(op.b_layout.type == input && op.c_layout.type == output &&
                          (description.whole ? input == CUDA_R_8I && output == CUDA_R_32I : floats),
                      "no kernel has this combination of types");
    require_supported(input != CUDA_R_16BF || settings().capability >= 80, "bf16 needs sm_80");
    require_supported(input != CUDA_R_8I || settings().capability >= 61, "int8 needs sm_61");
    uint32_t activation = op.epilogue & ~CUBLASLT_EPILOGUE_BIAS;
    require_supported(
        op.epilogue == CUBLASLT_EPILOGUE_DEFAULT || op.epilogue == CUBLASLT_EPILOGUE_BIAS ||
            activation == CUBLASLT_EPILOGUE_RELU || activation == CUBLASLT_EPILOGUE_GELU,
        "the epilogue is not simulated");
}

void check_shapes(const Matmul &op) {
    uint64_t m = op.a_layout.rows, a_k = op.a_layout.columns;
    uint64_t b_k = op.b_layout.rows, n = op.b_layout.columns;
    if (op.transpose_a)
        std::swap(m, a_k);
    if (op.transpose_b)
        std::swap(b_k, n);
    require(a_k == b_k && op.c_layout.rows == m && op.c_layout.columns == n &&
                op.d_layout.rows == m && op.d_layout.columns == n,
            "the shapes of A, B, C and D disagree");
}

/* The documented rules for int8 on tensor cores, in the regular order. */
void check_int8(const Matmul &op) {
    require_supported(op.transpose_a && !op.transpose_b, "int8 needs A transposed and B not");
    require_supported(op.epilogue == CUBLASLT_EPILOGUE_DEFAULT, "int8 has no epilogue");
    for (const Layout &layout : {op.a_layout, op.b_layout, op.c_layout, op.d_layout})
        require_supported(layout.rows % 4 == 0 && layout.stride % 4 == 0,
                          "int8 needs m, k and the leading dimensions to be multiples of 4");
}

float read_factor(const Matmul &op, const void *factor) {
    require(factor, "alpha or beta is NULL");
    if (op.a_layout.type != CUDA_R_8I)
        return *static_cast<const float *>(factor);
    int32_t whole = *static_cast<const int32_t *>(factor);
    require_supported(whole == 0 || whole == 1, "an int32 alpha or beta is simulated as 0 or 1");
    return (float)whole;
}

Matmul describe(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d) {
    require_current(*alive(handle).gpu);
    const auto &description = contents<Description>(operation);
    Matmul op{};
    op.a_layout = contents<Layout>(a);
    op.b_layout = contents<Layout>(b);
    op.c_layout = contents<Layout>(c);
    op.d_layout = contents<Layout>(d);
    op.transpose_a = description.transpose_a != CUBLAS_OP_N;
    op.transpose_b = description.transpose_b != CUBLAS_OP_N;
    op.epilogue = description.epilogue;
    op.bias = description.bias;
    check_types(op, description);
    check_shapes(op);
    if (description.whole)
        check_int8(op);
    return op;
}

/* What a real kernel is specialised for: all but the sizes. */
uint64_t kind_of(const Matmul &op) {
    uint64_t kind = op.epilogue * 4 + op.transpose_a * 2 + op.transpose_b;
    for (const Layout &layout : {op.a_layout, op.b_layout, op.c_layout, op.d_layout}) {
        size_t steps = layout.stride * layout.element_bytes() | VECTOR_BYTES;
        kind = kind << 10 | layout.type << 5 | (steps & -steps);
    }
    return kind;
}

void check_operand(const Gpu &gpu, const char *name, const void *data, size_t bytes,
                   size_t align_bytes) {
    require_device_range(gpu, data, bytes, name);
    if ((uintptr_t)data % align_bytes != 0)
        refuse(cudaErrorNotSupported, text("%s is not aligned to %zu bytes", name, align_bytes));
}

bool overlaps_output(const Matmul &op, const void *data, size_t bytes) {
    return (uintptr_t)data < (uintptr_t)op.d + op.d_layout.span_bytes() &&
           (uintptr_t)op.d < (uintptr_t)data + bytes;
}

void check_operands(const Gpu &gpu, const Matmul &op) {
    check_operand(gpu, "A", op.a, op.a_layout.span_bytes(), ALIGN_BYTES);
    check_operand(gpu, "B", op.b, op.b_layout.span_bytes(), ALIGN_BYTES);
    if (op.beta != 0)
        check_operand(gpu, "C", op.c, op.c_layout.span_bytes(), ALIGN_BYTES);
    check_operand(gpu, "D", op.d, op.d_layout.span_bytes(), ALIGN_BYTES);
    if (op.epilogue & CUBLASLT_EPILOGUE_BIAS)
        check_operand(gpu, "the bias", op.bias, op.d_layout.rows * op.d_layout.element_bytes(),
                      VECTOR_BYTES);
    require(op.c != op.d || op.c_layout.stride == op.d_layout.stride,
            "in place, C and D need one layout");
    require(!overlaps_output(op, op.a, op.a_layout.span_bytes()) &&
                !overlaps_output(op, op.b, op.b_layout.span_bytes()),
            "D overlaps an input");
}

/* A real split-K kernel may then keep partial sums in 16 bits, where they can overflow. */
void check_reductions(const Matmul &op, const Preference &preference) {
    uint32_t narrow = CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
    require_supported(op.d_layout.element_bytes() == 4 || !(preference.reductions & narrow),
                      "a 16-bit D needs a preference that forbids reductions in its own type");
}

void load_product(Gpu &gpu, const Matmul &op) {
    std::array<uint64_t, 4> shape = {kind_of(op), op.d_layout.rows, op.d_layout.columns,
                                     op.transpose_a ? op.a_layout.rows : op.a_layout.columns};
    require(gpu.products.count(shape) || machine().unmatched_transfers == 0,
            "a new shape may load a kernel, which can deadlock with a waiting NCCL operation",
            cudaErrorNotPermitted);
    gpu.products.insert(shape);
}

} // namespace

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    return blas_status(call(__func__, [&] {
        require(requestedAlgoCount > 0, "no algorithm was asked for");
        Matmul op = describe(lightHandle, operationDesc, Adesc, Bdesc, Cdesc, Ddesc);
        const auto &wishes = contents<Preference>(preference);
        check_reductions(op, wishes);
        cublasLtMatmulHeuristicResult_t &result = heuristicResultsArray[0];
        result = {};
        contents<Algorithm>(&result.algo) = {wishes, kind_of(op)};
        result.workspaceSize = wishes.workspace_bytes;
        *returnAlgoCount = op.a_layout.type == CUDA_R_8I
                               ? settings().int8_products
                               : settings().epilogues || op.epilogue == CUBLASLT_EPILOGUE_DEFAULT;
    }));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    return blas_status(call(__func__, [&] {
        Stream &target = use_stream(stream);
        Matmul op = describe(lightHandle, computeDesc, Adesc, Bdesc, Cdesc, Ddesc);
        op.alpha = read_factor(op, alpha);
        op.beta = read_factor(op, beta);
        op.a = A, op.b = B, op.c = C, op.d = D;

        Algorithm algorithm = algo ? contents<Algorithm>(algo) : Algorithm{{}, kind_of(op)};
        require_supported(algorithm.kind == kind_of(op),
                          "the algorithm was chosen for other types, strides or epilogue");
        require(algorithm.preference.workspace_bytes <= workspaceSizeInBytes,
                "the workspace is smaller than the algorithm needs");
        check_reductions(op, algorithm.preference);
        check_operands(*target.gpu, op);
        if (workspaceSizeInBytes)
            check_operand(*target.gpu, "the workspace", workspace, workspaceSizeInBytes,
                          ALIGN_BYTES);

        load_product(*target.gpu, op);
        machine().counters.matmuls += !target.capture;
        auto run = [=] {
            /* Spoils whatever the caller wrongly keeps in the workspace. */
            std::fill_n(static_cast<char *>(workspace), workspaceSizeInBytes, '\xff');
            cudasim_touch(op.a, op.a_layout.span_bytes(), false, false, 0);
            cudasim_touch(op.b, op.b_layout.span_bytes(), false, false, 0);
            cudasim_touch(op.d, op.d_layout.span_bytes(), true, false, 0);
            matmul_run(op);
        };
        begin_launch(target);
        submit(target, {run, true});
    }));
}
