#include "runtime/train/head_loss.h"

#include <sys/param.h>

static size_t chunk_offset(const Call *call, int first) {
    return (size_t)first * call->model->width * dtype_bytes(call->dtype);
}

static bool run_head_product(const Call *call, ProductKind kind, int first, const LossOp *loss,
                             Error *error) {
    ProductOp op = call_product(call, kind);
    op.rows = loss->rows;
    op.inputs.data = (char *)op.inputs.data + chunk_offset(call, first);
    op.outputs = loss->gradient;
    return !op.matrix.data || call->kernels->product(call->device, &op, error);
}

static bool run_chunk(const Call *call, int first, Error *error) {
    const TrainStageMemory *stage = call->stage;
    const Purpose *purpose = &call->visit->purpose;
    LinearOp head = call_linear(call);
    head.rows = MIN(head.rows - first, stage->limits->loss_rows);
    head.input = (const char *)head.input + chunk_offset(call, first);
    head.output = train_stage_region(stage, stage->layout.logits);
    head.output_is_f32 = true;
    LossOp loss = {.dtype = call->dtype,
                   .rows = head.rows,
                   .vocabulary = call->model->vocabulary,
                   .logits = head.output,
                   .stride = head.weight.outputs,
                   .targets = call->arrays.targets + first,
                   .smoothing = purpose->smoothing,
                   .losses = (RowLoss *)train_stage_region(stage, stage->layout.losses) + first,
                   .gradient = purpose->trains
                                   ? train_stage_region(stage, stage->layout.logit_gradients)
                                   : NULL,
                   .scale = purpose->gradient_scale};
    return call->device->backend->linear(call->device, &head, error) &&
           call->kernels->loss(call->device, &loss, error) &&
           (!loss.gradient ||
            (run_head_product(call, PRODUCT_INPUT_GRADIENT, first, &loss, error) &&
             run_head_product(call, PRODUCT_WEIGHT_GRADIENT, first, &loss, error)));
}

bool head_loss_run(const Call *call, Error *error) {
    int rows = call->visit->batch->rows[SIDE_TARGET];
    for (int first = 0; first < rows; first += call->stage->limits->loss_rows)
        if (!run_chunk(call, first, error))
            return false;
    return true;
}
