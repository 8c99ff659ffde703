#include "runtime/model/layout.h"

#include <sys/param.h>

#include "base/memory.h"

bool layers_take_part(const Program *program, LayerRange layers, Pass pass) {
    const PassProgram *code = &program->passes[pass];
    return code->count && code->ops[0].layer < layers.end &&
           code->ops[code->count - 1].layer >= layers.first;
}

static size_t take(Layout *layout, size_t *category_bytes, size_t bytes) {
    size_t offset = layout->total_bytes;
    bytes = size_round_up(bytes, BUFFER_ALIGN_BYTES);
    layout->total_bytes += bytes;
    *category_bytes += bytes;
    return offset;
}

static void place_weights(Layout *layout, const Program *program, const Target *target,
                          LayerRange layers, size_t *offsets) {
    for (size_t i = 0; i < program->weight_count; i++) {
        const Weight *weight = &program->weights[i];
        if (!layers_hold(layers, weight->layer))
            continue;
        size_t bytes = weight->padded_outputs * sizeof(float);
        if (weight->kind == WEIGHT_MATRIX)
            bytes =
                target->sizes->matrix_bytes(target->dtype, weight->padded_outputs, weight->inputs);
        size_t offset = take(layout, &layout->weight_bytes, bytes);
        if (offsets)
            offsets[i] = offset;
    }
}

static void place_caches(Layout *layout, const Program *program, const Limits *limits,
                         const Target *target, LayerRange layers, size_t *offsets) {
    const PassProgram *decode = &program->passes[PASS_DECODE];
    for (const Op *op = decode->ops; op < decode->ops + decode->count; op++) {
        if (op->kind != OP_CAUSAL_ATTENTION || !layers_hold(layers, op->layer))
            continue;
        size_t slot_bytes = 2 * dtype_bytes(target->dtype) * op->columns;
        size_t offset = take(layout, &layout->cache_bytes, limits->cache_slots * slot_bytes);
        if (offsets)
            offsets[op->layer] = offset;
    }
}

static size_t scratch_bytes(const Program *program, const Limits *limits, const Target *target,
                            const Op *op, int rows) {
    const BackendSizes *sizes = target->sizes;
    if (op->kind == OP_LINEAR)
        return sizes->linear_scratch_bytes(target->dtype, rows, op->columns,
                                           program->weights[op->matrix].inputs, target->threads);
    if (op->kind == OP_SELECT)
        return sizes->select_scratch_bytes(rows, program->description.vocabulary,
                                           limits->max_candidates, target->threads);
    if (op->heads)
        return sizes->attention_scratch_bytes(rows, op->heads, op->columns / op->heads,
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
    size_t element_bytes = buffer_is_f32(op->output) ? sizeof(float) : dtype_bytes(target->dtype);
    if (op->output)
        grow(&layout->buffers[op->output], element_bytes * padded_rows * op->columns);
    if (op->normed)
        grow(&layout->buffers[op->normed], layout_stream_bytes(program, padded_rows));
    if (op->kind == OP_SELECT)
        grow(&layout->candidates, layout_candidate_bytes(limits, padded_rows));
    grow(op->head_rows ? &layout->head_scratch : &layout->scratch,
         scratch_bytes(program, limits, target, op, rows));
}

static void place(Layout *layout, Region *region, int copies) {
    region->bytes = size_round_up(region->bytes, BUFFER_ALIGN_BYTES);
    region->offset = take(layout, &layout->activation_bytes, region->bytes * copies);
}

Layout layout_stage(const Program *program, const Limits *limits, const Target *target,
                    LayerRange layers, bool linked, size_t *weight_offsets, size_t *cache_offsets) {
    Layout layout = {0};
    place_weights(&layout, program, target, layers, weight_offsets);
    place_caches(&layout, program, limits, target, layers, cache_offsets);

    /* Every stage can run any layer but the head, whose large buffers count as its own. */
    for (const PassProgram *pass = program->passes; pass < program->passes + PASS_COUNT; pass++)
        for (size_t i = 0; i < pass->count; i++)
            if (!pass->ops[i].head_rows || layers_hold(layers, pass->ops[i].layer))
                size_for_op(&layout, program, limits, target, &pass->ops[i]);
    layout.step.bytes = step_bytes(limits, limits->step_words);
    layout.mailbox.bytes = linked ? layout_stream_bytes(program, limits->step_rows) : 0;

    for (Buffer buffer = 0; buffer < BUFFER_COUNT; buffer++)
        place(&layout, &layout.buffers[buffer], 1);
    place(&layout, &layout.scratch, 1);
    place(&layout, &layout.head_scratch, 1);
    place(&layout, &layout.step, 1);
    place(&layout, &layout.candidates, 1);
    place(&layout, &layout.mailbox, limits->lanes);
    return layout;
}

size_t layout_stream_bytes(const Program *program, int rows) {
    return sizeof(float) * rows * program->description.width;
}

size_t layout_candidate_bytes(const Limits *limits, int rows) {
    return sizeof(Candidate) * rows * limits->max_candidates;
}
