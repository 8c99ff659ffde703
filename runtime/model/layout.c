#include "runtime/model/layout.h"

#include <sys/param.h>

#include "base/memory.h"

/* With its padding and guard. */
static size_t footprint(size_t bytes) {
    return bytes ? size_round_up(bytes, BUFFER_ALIGN_BYTES) + GUARD_BYTES : 0;
}

Region layout_take(size_t *total_bytes, size_t *category_bytes, size_t bytes) {
    Region region = {*total_bytes, bytes};
    *total_bytes += footprint(bytes);
    *category_bytes += footprint(bytes);
    return region;
}

static Region take(Layout *layout, size_t *category_bytes, size_t bytes) {
    return layout_take(&layout->total_bytes, category_bytes, bytes);
}

size_t layout_weight_bytes(const Weight *weight, const Target *target) {
    return weight->kind == WEIGHT_MATRIX
               ? target->sizes->matrix_bytes(target->dtype, weight->padded_outputs, weight->inputs)
               : weight->padded_outputs * sizeof(float);
}

/* The op that appends to a layer's cache stands for it. */
static size_t cache_bytes(const Op *op, const Limits *limits, const Target *target) {
    if (op->kind != OP_CAUSAL_ATTENTION)
        return 0;
    return dtype_bytes(dtype_of_rows(target->dtype)) * shape_slot_columns(op->shape) *
           limits->cache_slots;
}

static void place_weights(Layout *layout, const Program *program, const Target *target,
                          LayerSet layers, Region *regions) {
    for (size_t i = 0; i < program->weight_count; i++) {
        const Weight *weight = &program->weights[i];
        if (!layers_hold(layers, weight->layer))
            continue;
        Region region = take(layout, &layout->weight_bytes, layout_weight_bytes(weight, target));
        if (regions)
            regions[i] = region;
    }
}

static void place_caches(Layout *layout, const Program *program, const Limits *limits,
                         const Target *target, LayerSet layers, Region *regions) {
    const PassProgram *decode = &program->passes[PASS_DECODE];
    for (const Op *op = decode->ops; op < decode->ops + decode->count; op++) {
        size_t bytes = layers_hold(layers, op->layer) ? cache_bytes(op, limits, target) : 0;
        Region region = take(layout, &layout->cache_bytes, bytes);
        if (bytes && regions)
            regions[op->layer] = region;
    }
}

static size_t scratch_bytes(const Program *program, const Limits *limits, const Target *target,
                            const Op *op, int rows) {
    const BackendSizes *sizes = target->sizes;
    if (op->kind == OP_LINEAR)
        return sizes->linear_scratch_bytes(target->dtype, rows,
                                           program->weights[op->matrix].padded_outputs,
                                           program->weights[op->matrix].inputs, target->threads);
    if (op->kind == OP_SELECT)
        return sizes->select_scratch_bytes(rows, program->description.vocabulary,
                                           limits->max_candidates, target->threads);
    if (op->shape)
        return sizes->attention_scratch_bytes(rows, op->shape->heads, op->shape->head_size,
                                              program->description.positions, target->threads);
    return 0;
}

static void grow(Region *region, size_t bytes) {
    region->bytes = MAX(region->bytes, bytes);
}

static void size_for_op(Layout *layout, const Program *program, const Limits *limits,
                        const Target *target, const Op *op) {
    int rows = op->head_rows ? limits->head_rows : limits->step_rows;
    int padded_rows = (int)size_round_up(rows, ROW_ALIGN);
    size_t element_bytes =
        buffer_is_f32(op->output) ? sizeof(float) : dtype_bytes(dtype_of_rows(target->dtype));
    if (op->output)
        grow(&layout->buffers[op->output], element_bytes * padded_rows * op->columns);
    if (op->normed)
        grow(&layout->buffers[op->normed], layout_stream_bytes(program, padded_rows));
    if (op->kind == OP_SELECT)
        grow(&layout->candidates, layout_candidate_bytes(limits, padded_rows));
    grow(&layout->scratch[scratch_user(op)], scratch_bytes(program, limits, target, op, rows));
}

static void place(Layout *layout, Region *region, int copies) {
    region->bytes = size_round_up(region->bytes, BUFFER_ALIGN_BYTES);
    region->offset = take(layout, &layout->activation_bytes, region->bytes * copies).offset;
}

Layout layout_stage(const Program *program, const Limits *limits, const Target *target,
                    LayerSet layers, bool linked, Region *weights, Region *caches) {
    Layout layout = {0};
    place_weights(&layout, program, target, layers, weights);
    place_caches(&layout, program, limits, target, layers, caches);

    /* Every stage can run any layer but the head, whose large buffers count as its own. */
    for (const PassProgram *pass = program->passes; pass < program->passes + PASS_COUNT; pass++)
        for (size_t i = 0; i < pass->count; i++)
            if (!pass->ops[i].head_rows || layers_hold(layers, pass->ops[i].layer))
                size_for_op(&layout, program, limits, target, &pass->ops[i]);
    layout.step.bytes = step_bytes(limits, limits->step_words);
    layout.mailbox.bytes = linked ? layout_stream_bytes(program, limits->step_rows) : 0;

    for (Buffer buffer = 0; buffer < BUFFER_COUNT; buffer++)
        place(&layout, &layout.buffers[buffer], 1);
    for (ScratchUser user = 0; user < SCRATCH_USERS; user++)
        place(&layout, &layout.scratch[user], 1);
    place(&layout, &layout.step, 1);
    place(&layout, &layout.candidates, 1);
    place(&layout, &layout.mailbox, limits->lanes);
    return layout;
}

size_t layout_layer_bytes(const Program *program, const Limits *limits, const Target *target,
                          bool linked, size_t *layer_bytes) {
    int head = program->layer_count - 1;
    for (int layer = 0; layer < head; layer++)
        layer_bytes[layer] = 0;
    for (const Weight *w = program->weights; w < program->weights + program->weight_count; w++)
        if (w->layer != HOST_LAYER && w->layer != head)
            layer_bytes[w->layer] += footprint(layout_weight_bytes(w, target));
    const PassProgram *decode = &program->passes[PASS_DECODE];
    for (const Op *op = decode->ops; op->layer != head; op++)
        layer_bytes[op->layer] += footprint(cache_bytes(op, limits, target));
    LayerSet none = {0}, head_only = layers_of_chain(program, head, head + 1);
    size_t shared_bytes =
        layout_stage(program, limits, target, none, linked, NULL, NULL).total_bytes;
    layer_bytes[head] =
        layout_stage(program, limits, target, head_only, linked, NULL, NULL).total_bytes -
        shared_bytes;
    return shared_bytes;
}

size_t layout_stream_bytes(const Program *program, int rows) {
    return sizeof(float) * rows * program->description.width;
}

size_t layout_candidate_bytes(const Limits *limits, int rows) {
    return sizeof(Candidate) * rows * limits->max_candidates;
}
