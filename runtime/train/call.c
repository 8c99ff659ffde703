#include "runtime/train/call.h"

Call call_for(const Visit *visit, int layer) {
    const TrainStageMemory *stage = visit->stage;
    void *message = train_stage_copy(stage, stage->layout.message, visit->lane);
    return (Call){.visit = visit,
                  .stage = stage,
                  .device = stage->device,
                  .kernels = stage->device->backend->train,
                  .model = &stage->trainee->program->description,
                  .dtype = train_rows_dtype(&stage->share->target),
                  .arrays = micro_batch_arrays(stage->limits, message),
                  .placed = train_stage_tape(stage, layer)};
}

char *call_stream(const Call *call, Side side) {
    int before = side == SIDE_TARGET ? call->visit->batch->rows[SIDE_SOURCE] : 0;
    return (char *)train_stage_copy(call->stage, call->stage->layout.mailbox, call->visit->lane) +
           train_rows_bytes(DTYPE_F32, before, call->model->width);
}

static char *kept_at(const Call *call, size_t offset) {
    return (char *)train_stage_copy(call->stage, call->stage->layout.kept, call->visit->kept_copy) +
           offset;
}

static Rows rows_of(const Call *call, Operand operand) {
    int index = call->instruction->operands[operand];
    if (index == NO_VALUE)
        return (Rows){0};
    const Value *value = &call->placed->tape.values[index];
    const TrainLayout *layout = &call->stage->layout;
    size_t offset = call->placed->offsets[index];
    char *data = value->home == HOME_STREAM ? call_stream(call, value->side)
                 : value->home == HOME_WORK
                     ? call->stage->base + layout->work.offset + offset
                     : kept_at(call, value->home == HOME_KEPT ? offset : layout->encoded);
    return (Rows){data, value->is_f32};
}

static void *data_of(const Call *call, Operand operand) {
    return rows_of(call, operand).data;
}

static int row_count(const Call *call) {
    return call->visit->batch->rows[call->instruction->side];
}

static const SideArrays *side_arrays(const Call *call) {
    return &call->arrays.sides[call->instruction->side];
}

static Scratch scratch_of(const Call *call) {
    Region region = call->stage->layout.scratch;
    return (Scratch){train_stage_region(call->stage, region), region.bytes};
}

static float *gradient_of(const Call *call, int weight) {
    return train_stage_slot(call->stage, weight, SLOT_GRADIENT);
}

static Dropout dropout_of(const Call *call) {
    return (Dropout){call->visit->purpose.trains ? call->instruction->dropout : 0,
                     call->instruction->site, side_arrays(call)->keys};
}

GatherOp call_gather(const Call *call) {
    const Instruction *instruction = call->instruction;
    return (GatherOp){row_count(call),
                      train_stage_matrix(call->stage, instruction->weight),
                      instruction->by_position ? side_arrays(call)->positions
                                               : side_arrays(call)->tokens,
                      instruction->scale,
                      instruction->accumulates,
                      data_of(call, OPERAND_OUTPUT)};
}

GatherGradientOp call_gather_gradient(const Call *call) {
    const Instruction *instruction = call->instruction;
    GatherOp forward = call_gather(call);
    return (GatherGradientOp){
        instruction->by_position ? forward.rows
                                 : call->visit->batch->ordered_tokens[instruction->side],
        instruction->by_position ? side_arrays(call)->position_order
                                 : side_arrays(call)->token_order,
        forward.index,
        forward.scale,
        data_of(call, OPERAND_OUTPUT_GRADIENT),
        train_stage_slot_matrix(call->stage, instruction->weight, SLOT_GRADIENT)};
}

NormOp call_norm(const Call *call) {
    Rows output = rows_of(call, OPERAND_OUTPUT);
    return (NormOp){row_count(call),
                    call->model->width,
                    {train_stage_weight(call->stage, call->instruction->weight),
                     train_stage_weight(call->stage, call->instruction->bias),
                     call->model->norm_epsilon},
                    data_of(call, OPERAND_INPUT),
                    output.data,
                    output.is_f32 ? DTYPE_F32 : call->dtype};
}

NormGradientOp call_norm_gradient(const Call *call) {
    NormOp forward = call_norm(call);
    return (NormGradientOp){.dtype = call->dtype,
                            .rows = forward.rows,
                            .width = forward.width,
                            .norm = forward.norm,
                            .input = forward.input,
                            .output_gradient = rows_of(call, OPERAND_OUTPUT_GRADIENT),
                            .input_gradient = data_of(call, OPERAND_INPUT_GRADIENT),
                            .accumulates = call->instruction->accumulates,
                            .gain_gradient = gradient_of(call, call->instruction->weight),
                            .bias_gradient = gradient_of(call, call->instruction->bias),
                            .scratch = scratch_of(call)};
}

LinearOp call_linear(const Call *call) {
    Rows input = rows_of(call, OPERAND_INPUT), output = rows_of(call, OPERAND_OUTPUT);
    return (LinearOp){.rows = row_count(call),
                      .weight = train_stage_matrix(call->stage, call->instruction->weight),
                      .input = input.data,
                      .input_is_f32 = input.is_f32,
                      .bias = train_stage_weight(call->stage, call->instruction->bias),
                      .residual = data_of(call, OPERAND_OTHER),
                      .output = output.data,
                      .output_is_f32 = output.is_f32,
                      .scratch = scratch_of(call)};
}

ProductOp call_product(const Call *call, ProductKind kind) {
    const TrainStageMemory *stage = call->stage;
    const Instruction *instruction = call->instruction;
    bool of_weights = kind == PRODUCT_WEIGHT_GRADIENT;
    ProductOp op = shape_product(stage->trainee, &stage->share->target, &call->placed->tape,
                                 instruction, kind, row_count(call));
    op.matrix.data = of_weights ? gradient_of(call, instruction->weight)
                                : train_stage_weight(stage, instruction->weight);
    op.inputs.data =
        data_of(call, kind == PRODUCT_INPUT_GRADIENT ? OPERAND_INPUT_GRADIENT : OPERAND_INPUT);
    op.outputs = data_of(call, kind == PRODUCT_OUTPUT ? OPERAND_OUTPUT : OPERAND_OUTPUT_GRADIENT);
    op.bias_gradient = of_weights ? gradient_of(call, instruction->bias) : NULL;
    op.scratch = scratch_of(call);
    return op;
}

BlendOp call_blend(const Call *call, Operand output) {
    const Instruction *instruction = call->instruction;
    const Op *op = instruction->op;
    BlendOp blend = {.dtype = call->dtype,
                     .rows = row_count(call),
                     .columns = call->placed->tape.values[instruction->operands[output]].columns,
                     .input = rows_of(call, OPERAND_INPUT),
                     .output = rows_of(call, OPERAND_OUTPUT),
                     .activation = op ? op->activation : ACTIVATION_NONE,
                     .gated = op && op->gated,
                     .dropout = dropout_of(call),
                     .scale = instruction->scale,
                     .residual = data_of(call, OPERAND_OTHER)};
    if (op && op->position_table != NO_WEIGHT)
        blend.rope = program_rope(call->stage->trainee->program, op, side_arrays(call)->positions,
                                  train_stage_weight(call->stage, op->position_table));
    return blend;
}

BlendGradientOp call_blend_gradient(const Call *call) {
    return (BlendGradientOp){call_blend(call, OPERAND_OUTPUT_GRADIENT),
                             rows_of(call, OPERAND_OUTPUT_GRADIENT),
                             rows_of(call, OPERAND_INPUT_GRADIENT), call->instruction->accumulates};
}

typedef struct {
    char *queries, *keys, *values;
} Projections;

/* Keys follow the queries in a row, unless they have rows of their own. Values follow the keys. */
static Projections projections_of(const Call *call, Operand own, Operand other) {
    const Op *op = call->instruction->op;
    size_t item_bytes = dtype_bytes(call->dtype);
    char *queries = data_of(call, own), *keys = data_of(call, other);
    keys = keys ? keys : queries + op->columns * item_bytes;
    return (Projections){queries, keys, keys + shape_slot_columns(op->shape) / 2 * item_bytes};
}

SequenceAttentionOp call_attention(const Call *call) {
    const TrainStageMemory *stage = call->stage;
    const Instruction *instruction = call->instruction;
    SequenceAttentionOp op =
        shape_attention(stage->trainee, &stage->share->target, instruction, call->visit->batch);
    Projections inputs = projections_of(call, OPERAND_INPUT, OPERAND_OTHER);
    op.distance_bias = train_stage_weight(stage, instruction->weight);
    op.queries = inputs.queries;
    op.keys = inputs.keys;
    op.values = inputs.values;
    op.sequences = instruction->op->kind == OP_CROSS_ATTENTION ? call->arrays.cross_sequences
                                                               : side_arrays(call)->sequences;
    op.dropout = dropout_of(call);
    op.output = data_of(call, OPERAND_OUTPUT);
    op.log_sums = data_of(call, OPERAND_LOG_SUMS);
    op.scratch = scratch_of(call);
    return op;
}

AttentionGradientOp call_attention_gradient(const Call *call) {
    Projections to = projections_of(call, OPERAND_INPUT_GRADIENT, OPERAND_OTHER_GRADIENT);
    return (AttentionGradientOp){call_attention(call),
                                 data_of(call, OPERAND_OUTPUT_GRADIENT),
                                 to.queries,
                                 to.keys,
                                 to.values,
                                 gradient_of(call, call->instruction->weight)};
}

BlendOp call_keep_encoded(const Call *call) {
    return (BlendOp){
        .dtype = call->dtype,
        .rows = call->visit->batch->rows[SIDE_SOURCE],
        .columns = call->model->width,
        .input = {call_stream(call, SIDE_SOURCE), true},
        .output = {kept_at(call, call->stage->layout.encoded), call->dtype == DTYPE_F32},
        .scale = 1};
}
