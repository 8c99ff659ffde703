/* Products by cuBLASLt, each shape planned once. It is column-major, so it sees every matrix
 * transposed: output' = weight x input', input' = weight' x output', weight' = input' x output. */
#include <algorithm>
#include <cstring>

#include "kernels/cuda/matmul.cuh"
#include "kernels/cuda/state.cuh"

struct ProductPlan {
    ProductShape shape;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t left, right, result;
    cublasLtMatmulAlgo_t algorithm;
    bool supported;
};

namespace {

Variant plain_call("linear/library"), fused_call("linear/library-epilogue");
Variant input_call("product/input-gradient"), weight_call("product/weight-gradient");

Variant &variant_of(const ProductShape &shape) {
    if (shape.kind != PRODUCT_OUTPUT)
        return shape.kind == PRODUCT_INPUT_GRADIENT ? input_call : weight_call;
    return shape.epilogue == CUBLASLT_EPILOGUE_DEFAULT ? plain_call : fused_call;
}

bool library_ok(cublasStatus_t status, const char *what, Error *error) {
    return status == CUBLAS_STATUS_SUCCESS ||
           error_set(error, status == CUBLAS_STATUS_ALLOC_FAILED ? STATUS_NO_FIT : STATUS_FAILED,
                     "cuBLASLt could not %s: %s", what, cublasLtGetStatusString(status));
}

template <typename T>
bool set_attribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                   T value, Error *error) {
    return library_ok(cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value),
                      "describe a product", error);
}

template <typename T>
bool set_preference(const CudaKernels *kernels, cublasLtMatmulPreferenceAttributes_t attribute,
                    T value, Error *error) {
    return library_ok(
        cublasLtMatmulPreferenceSetAttribute(kernels->preference, attribute, &value, sizeof value),
        "set a preference", error);
}

bool set_bias(const ProductPlan &plan, const void *bias, Error *error) {
    return !bias || set_attribute(plan.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias, error);
}

/* Row-major. */
struct Extent {
    int rows, columns, pitch;
};

bool create_layout(cublasLtMatrixLayout_t *layout, cudaDataType type, Extent extent, Error *error) {
    return library_ok(cublasLtMatrixLayoutCreate(layout, type, extent.columns, extent.rows,
                                                 extent.pitch ? extent.pitch : extent.columns),
                      "describe a matrix", error);
}

/* CUBLAS_COMPUTE_32F sums in f32 and, unlike its FAST forms, does not round f32 inputs. Int8 needs
 * the transposition of PRODUCT_OUTPUT, and sides that are multiples of 4. */
bool plan_describe(ProductPlan *plan, Error *error) {
    static const cudaDataType types[DTYPE_COUNT] = {CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF, CUDA_R_8I};
    const ProductShape &shape = plan->shape;
    bool is_int8 = shape.dtype == DTYPE_INT8;
    cudaDataType type = types[shape.dtype], sum_type = is_int8 ? CUDA_R_32I : CUDA_R_32F;
    cudaDataType result_type = is_int8 ? sum_type : types[shape.result_dtype];
    cublasComputeType_t compute = is_int8 ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F;
    Extent weight = {shape.outputs, shape.inputs, shape.weight_pitch};
    Extent input = {shape.rows, shape.inputs, shape.input_pitch};
    Extent output = {shape.rows, shape.outputs, shape.output_pitch};
    bool to_output = shape.kind == PRODUCT_OUTPUT,
         to_weight = shape.kind == PRODUCT_WEIGHT_GRADIENT;
    return library_ok(cublasLtMatmulDescCreate(&plan->operation, compute, sum_type),
                      "describe a product", error) &&
           set_attribute<int32_t>(plan->operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                  to_output ? CUBLAS_OP_T : CUBLAS_OP_N, error) &&
           set_attribute<int32_t>(plan->operation, CUBLASLT_MATMUL_DESC_TRANSB,
                                  to_weight ? CUBLAS_OP_T : CUBLAS_OP_N, error) &&
           set_attribute<uint32_t>(plan->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, shape.epilogue,
                                   error) &&
           create_layout(&plan->left, type, to_weight ? input : weight, error) &&
           create_layout(&plan->right, type, to_output ? input : output, error) &&
           create_layout(&plan->result, result_type,
                         to_output   ? output
                         : to_weight ? weight
                                     : input,
                         error);
}

bool plan_choose_algorithm(const CudaKernels *kernels, ProductPlan *plan, Error *error) {
    if (!set_preference<uint64_t>(kernels, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                  plan->shape.workspace_bytes, error))
        return false;
    cublasLtMatmulHeuristicResult_t best = {};
    int found = 0;
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        kernels->library, plan->operation, plan->left, plan->right, plan->result, plan->result,
        kernels->preference, 1, &best, &found);
    plan->supported =
        status == CUBLAS_STATUS_SUCCESS && found > 0 && best.state == CUBLAS_STATUS_SUCCESS;
    plan->algorithm = best.algo;
    return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH ||
           library_ok(status, "choose a kernel", error);
}

void plan_destroy(const ProductPlan &plan) {
    for (cublasLtMatrixLayout_t layout : {plan.left, plan.right, plan.result})
        if (layout)
            cublasLtMatrixLayoutDestroy(layout);
    if (plan.operation)
        cublasLtMatmulDescDestroy(plan.operation);
}

bool plan_precedes(const ProductPlan &plan, const ProductShape &shape) {
    return memcmp(&plan.shape, &shape, sizeof shape) < 0;
}

/* Valid until the next call. */
const ProductPlan *plan_for(CudaKernels *kernels, const Product &product, Error *error) {
    if (!memory_reserve(&kernels->plans, &kernels->plan_capacity, kernels->plan_count + 1,
                        sizeof(ProductPlan), error))
        return nullptr;
    ProductPlan *end = kernels->plans + kernels->plan_count;
    ProductPlan *at = std::lower_bound(kernels->plans, end, product.shape, plan_precedes);
    if (at != end && memcmp(&at->shape, &product.shape, sizeof product.shape) == 0)
        return at;

    ProductPlan plan = {};
    plan.shape = product.shape;
    /* The choice depends on the bias's alignment. */
    if (!plan_describe(&plan, error) || !set_bias(plan, product.bias, error) ||
        !plan_choose_algorithm(kernels, &plan, error)) {
        plan_destroy(plan);
        return nullptr;
    }
    std::copy_backward(at, end, end + 1);
    kernels->plan_count++;
    *at = plan;
    return at;
}

} // namespace

bool library_create(CudaKernels *kernels, Error *error) {
    /* The other schemes for split sums round the parts to the result's type. */
    return library_ok(cublasLtCreate(&kernels->library), "start", error) &&
           library_ok(cublasLtMatmulPreferenceCreate(&kernels->preference), "start", error) &&
           set_preference<uint32_t>(kernels, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                    CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, error);
}

void library_destroy(CudaKernels *kernels) {
    std::for_each(kernels->plans, kernels->plans + kernels->plan_count, plan_destroy);
    free(kernels->plans);
    if (kernels->preference)
        cublasLtMatmulPreferenceDestroy(kernels->preference);
    if (kernels->library)
        cublasLtDestroy(kernels->library);
}

bool library_supports(CudaDevice *device, const Product &product, bool *supported, Error *error) {
    const ProductPlan *plan = plan_for(device->kernels, product, error);
    *supported = plan && plan->supported;
    return plan != nullptr;
}

bool library_multiply(CudaDevice *device, const Product &product, Error *error) {
    CudaKernels *kernels = device->kernels;
    const ProductShape &shape = product.shape;
    const ProductPlan *plan = plan_for(kernels, product, error);
    if (!plan || !set_bias(*plan, product.bias, error))
        return false;
    if (!plan->supported)
        return error_set(error, STATUS_INVALID,
                         "cuBLASLt has no kernel for %d rows, %d inputs and %d outputs in %s",
                         shape.rows, shape.inputs, shape.outputs, dtype_name(shape.dtype));
    variant_of(shape).launches++;
    static const float float_one = 1;
    static const int32_t whole_one = 1, zero = 0; /* in either type */
    const void *one = shape.dtype == DTYPE_INT8 ? (const void *)&whole_one : &float_one;
    const void *alpha = shape.dtype == DTYPE_INT8 ? one : &product.scale;
    const void *beta = product.residual ? one : &zero;
    const void *addend = product.residual ? product.residual : product.result;
    return library_ok(cublasLtMatmul(kernels->library, plan->operation, alpha, product.left,
                                     plan->left, product.right, plan->right, beta, addend,
                                     plan->result, product.result, plan->result, &plan->algorithm,
                                     kernels->workspace, shape.workspace_bytes, device->compute),
                      "multiply", error);
}
