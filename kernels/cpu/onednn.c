#include "kernels/cpu/onednn.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <omp.h>
#include <string.h>

#include "base/memory.h"

/* Returns a failed call's status. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        dnnl_status_t failure = (call);                                                            \
        if (failure != dnnl_success)                                                               \
            return failure;                                                                        \
    } while (0)

typedef enum { INPUT, WEIGHTS, OUTPUT, SCRATCHPAD, BIAS, OPERAND_COUNT } Operand;

static const int operand_arguments[OPERAND_COUNT] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST,
                                                     DNNL_ARG_SCRATCHPAD, DNNL_ARG_BIAS};

static const dnnl_alg_kind_t activations[] = {
    [ACTIVATION_RELU] = dnnl_eltwise_relu,
    [ACTIVATION_GELU] = dnnl_eltwise_gelu_erf,
    [ACTIVATION_GELU_TANH] = dnnl_eltwise_gelu_tanh,
    [ACTIVATION_SILU] = dnnl_eltwise_swish,
};

typedef struct {
    int outputs, inputs, bias, activation, residual;
} Shape;

typedef struct {
    Shape shape;
    dnnl_primitive_t primitive; /* NULL if oneDNN has no fast one */
    dnnl_exec_arg_t arguments[OPERAND_COUNT];
    size_t scratchpad_bytes;
} Product;

struct Onednn {
    const Team *team;
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    Product *products;
    size_t count, capacity;
};

/* What a primitive is made from. */
typedef struct {
    dnnl_memory_desc_t layouts[OPERAND_COUNT];
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t description;
} Draft;

#if DNNL_VERSION_MAJOR >= 3
#define describe_layout dnnl_memory_desc_create_with_tag
#define release_layout dnnl_memory_desc_destroy
#define append_activation dnnl_post_ops_append_eltwise
#define append_sum(post_ops) dnnl_post_ops_append_sum(post_ops, 1, 0, dnnl_f32)

static dnnl_status_t describe_matmul(Draft *draft, bool bias, dnnl_engine_t engine) {
    dnnl_memory_desc_t *layouts = draft->layouts;
    return dnnl_matmul_primitive_desc_create(&draft->description, engine, layouts[INPUT],
                                             layouts[WEIGHTS], bias ? layouts[BIAS] : NULL,
                                             layouts[OUTPUT], draft->attributes);
}
#else
#define describe_layout dnnl_memory_desc_init_by_tag
#define release_layout(layout) (void)(layout)
#define append_activation(post_ops, ...) dnnl_post_ops_append_eltwise(post_ops, 1, __VA_ARGS__)
#define append_sum(post_ops) dnnl_post_ops_append_sum(post_ops, 1)

static dnnl_status_t describe_matmul(Draft *draft, bool bias, dnnl_engine_t engine) {
    dnnl_memory_desc_t *layouts = draft->layouts;
    dnnl_matmul_desc_t matmul;
    TRY(dnnl_matmul_desc_init(&matmul, &layouts[INPUT], &layouts[WEIGHTS],
                              bias ? &layouts[BIAS] : NULL, &layouts[OUTPUT]));
    return dnnl_primitive_desc_create(&draft->description, &matmul, draft->attributes, engine,
                                      NULL);
}
#endif

static bool succeeded(dnnl_status_t status, Error *error) {
    return status == dnnl_success ||
           error_set(error, STATUS_FAILED, "oneDNN failed: %s", dnnl_status2str(status));
}

static dnnl_status_t describe_operand(Draft *draft, Operand operand, int rows, int columns) {
    return describe_layout(&draft->layouts[operand], 2, (dnnl_dims_t){rows, columns}, dnnl_f32,
                           operand == WEIGHTS ? dnnl_BA16a64b : dnnl_ab);
}

static dnnl_status_t describe_product(Draft *draft, const Shape *shape, dnnl_engine_t engine) {
    TRY(describe_operand(draft, INPUT, ONEDNN_ROWS, shape->inputs));
    TRY(describe_operand(draft, WEIGHTS, shape->inputs, shape->outputs));
    TRY(describe_operand(draft, BIAS, 1, shape->outputs));
    TRY(describe_operand(draft, OUTPUT, ONEDNN_ROWS, shape->outputs));
    TRY(dnnl_post_ops_create(&draft->post_ops));
    float alpha = shape->activation == ACTIVATION_SILU ? 1 : 0;
    if (shape->activation != ACTIVATION_NONE)
        TRY(append_activation(draft->post_ops, activations[shape->activation], alpha, 0));
    if (shape->residual)
        TRY(append_sum(draft->post_ops));
    TRY(dnnl_primitive_attr_create(&draft->attributes));
    TRY(dnnl_primitive_attr_set_post_ops(draft->attributes, draft->post_ops));
    TRY(dnnl_primitive_attr_set_scratchpad_mode(draft->attributes, dnnl_scratchpad_mode_user));
    return describe_matmul(draft, shape->bias, engine);
}

static int operand_count(const Product *product) {
    return product->shape.bias ? OPERAND_COUNT : BIAS;
}

static dnnl_status_t build_product(Product *product, Draft *draft, dnnl_engine_t engine) {
    dnnl_status_t status = describe_product(draft, &product->shape, engine);
    if (status != dnnl_success)
        return status == dnnl_unimplemented ? dnnl_success : status;
    const char *kernel;
    TRY(dnnl_primitive_desc_query(draft->description, dnnl_query_impl_info_str, 0, &kernel));
    /* Version 3.7's AVX2 kernel gives wrong results for some shapes in this layout. */
    if (!strstr(kernel, "avx512"))
        return dnnl_success;
    for (int i = 0; i < operand_count(product); i++) {
        dnnl_exec_arg_t *argument = &product->arguments[i];
        argument->arg = operand_arguments[i];
        __auto_type layout =
            dnnl_primitive_desc_query_md(draft->description, dnnl_query_exec_arg_md, argument->arg);
        TRY(dnnl_memory_create(&argument->memory, layout, engine, DNNL_MEMORY_NONE));
        if (i == SCRATCHPAD)
            product->scratchpad_bytes = dnnl_memory_desc_get_size(layout);
    }
    return dnnl_primitive_create(&product->primitive, draft->description);
}

static void release_draft(Draft *draft) {
    dnnl_primitive_desc_destroy(draft->description);
    dnnl_primitive_attr_destroy(draft->attributes);
    dnnl_post_ops_destroy(draft->post_ops);
    for (int i = 0; i < OPERAND_COUNT; i++)
        release_layout(draft->layouts[i]);
}

static Product *find_product(Onednn *onednn, const Shape *shape, Error *error) {
    for (size_t i = 0; i < onednn->count; i++)
        if (memcmp(&onednn->products[i].shape, shape, sizeof *shape) == 0)
            return &onednn->products[i];
    if (!memory_reserve(&onednn->products, &onednn->capacity, onednn->count + 1, sizeof(Product),
                        error))
        return NULL;
    Product *product = &onednn->products[onednn->count++];
    *product = (Product){.shape = *shape};
    Draft draft = {0};
    dnnl_status_t status = build_product(product, &draft, onednn->engine);
    release_draft(&draft);
    return succeeded(status, error) ? product : NULL;
}

static dnnl_status_t run_product(const Onednn *onednn, const Product *product, const LinearOp *op) {
    void *data[OPERAND_COUNT] = {(void *)op->input, op->weight.data, op->output, op->scratch.data,
                                 (void *)op->bias};
    for (int i = 0; i < operand_count(product); i++)
        TRY(dnnl_memory_set_data_handle(product->arguments[i].memory, data[i]));
    if (op->residual && op->residual != op->output)
        memcpy(op->output, op->residual, sizeof(float) * ONEDNN_ROWS * op->weight.outputs);
    team_run(onednn->team, NULL, NULL);
    TRY(dnnl_primitive_execute(product->primitive, onednn->stream, operand_count(product),
                               product->arguments));
    return dnnl_stream_wait(onednn->stream);
}

bool onednn_multiply(Onednn *onednn, const LinearOp *op, bool *ran, Error *error) {
    omp_set_num_threads(onednn->team->threads); /* for the calling thread only */
    Shape shape = {op->weight.outputs, op->weight.inputs, op->bias != NULL, op->activation,
                   op->residual != NULL};
    const Product *product = find_product(onednn, &shape, error);
    if (!product)
        return false;
    *ran = product->primitive && product->scratchpad_bytes <= op->scratch.bytes;
    return !*ran || succeeded(run_product(onednn, product, op), error);
}

static dnnl_status_t start_engine(Onednn *onednn) {
    TRY(dnnl_engine_create(&onednn->engine, dnnl_cpu, 0));
    return dnnl_stream_create(&onednn->stream, onednn->engine, dnnl_stream_default_flags);
}

Onednn *onednn_create(const Team *team, Error *error) {
    Onednn *onednn = memory_alloc(1, sizeof *onednn, error);
    if (!onednn)
        return NULL;
    onednn->team = team;
    if (succeeded(start_engine(onednn), error))
        return onednn;
    onednn_destroy(onednn);
    return NULL;
}

void onednn_destroy(Onednn *onednn) {
    if (!onednn)
        return;
    for (size_t i = 0; i < onednn->count; i++) {
        Product *product = &onednn->products[i];
        if (product->primitive)
            dnnl_primitive_destroy(product->primitive);
        for (int operand = 0; operand < OPERAND_COUNT; operand++)
            if (product->arguments[operand].memory)
                dnnl_memory_destroy(product->arguments[operand].memory);
    }
    if (onednn->stream)
        dnnl_stream_destroy(onednn->stream);
    if (onednn->engine)
        dnnl_engine_destroy(onednn->engine);
    free(onednn->products);
    free(onednn);
}
