#include "runtime/train/playback.h"

#include "runtime/train/head_loss.h"

static bool run_product(const Call *call, ProductKind kind, Error *error) {
    return call->kernels->product(call->device, (ProductOp[]){call_product(call, kind)}, error);
}

static bool run_gather_gradient(const Call *call, Error *error) {
    GatherGradientOp op = call_gather_gradient(call);
    return !op.count || call->kernels->gather_gradient(call->device, &op, error);
}

/* From here on the source's rows collect the gradient of the encoder's output. */
static bool clear_source_stream(const Call *call, Error *error) {
    char *source = call_stream(call, SIDE_SOURCE);
    size_t bytes = call_stream(call, SIDE_TARGET) - source;
    return !bytes || call->kernels->clear(call->device, source, bytes, error);
}

static bool run_instruction(const Call *call, Error *error) {
    Device *device = call->device;
    const TrainKernels *kernels = call->kernels;
    switch (call->instruction->kind) {
    case DO_GATHER:
        return kernels->gather(device, (GatherOp[]){call_gather(call)}, error);
    case DO_NORM:
        return device->backend->norm(device, (NormOp[]){call_norm(call)}, error);
    case DO_LINEAR:
        return device->backend->linear(device, (LinearOp[]){call_linear(call)}, error);
    case DO_ADAPT:
        return run_product(call, PRODUCT_OUTPUT, error);
    case DO_BLEND:
        return kernels->blend(device, (BlendOp[]){call_blend(call, OPERAND_OUTPUT)}, error);
    case DO_ATTEND:
        return kernels->attention(device, (SequenceAttentionOp[]){call_attention(call)}, error);
    case DO_LOSS:
        return call->visit->purpose.trains || head_loss_run(call, error);
    case DO_GATHER_GRADIENT:
        return run_gather_gradient(call, error);
    case DO_NORM_GRADIENT:
        return kernels->norm_gradient(device, (NormGradientOp[]){call_norm_gradient(call)}, error);
    case DO_INPUT_GRADIENT:
        return run_product(call, PRODUCT_INPUT_GRADIENT, error);
    case DO_WEIGHT_GRADIENT:
        return run_product(call, PRODUCT_WEIGHT_GRADIENT, error);
    case DO_BLEND_GRADIENT:
        return kernels->blend_gradient(device, (BlendGradientOp[]){call_blend_gradient(call)},
                                       error);
    case DO_ATTEND_GRADIENT:
        return kernels->attention_gradient(
            device, (AttentionGradientOp[]){call_attention_gradient(call)}, error);
    case DO_LOSS_GRADIENT:
        break;
    }
    return clear_source_stream(call, error) && head_loss_run(call, error);
}

static bool play(Call *call, int first, int end, Error *error) {
    for (int i = first; i < end; i++) {
        call->instruction = &call->placed->tape.instructions[i];
        if (!run_instruction(call, error))
            return false;
    }
    return true;
}

static bool keep_encoded(const Call *call, Error *error) {
    return call->kernels->blend(call->device, (BlendOp[]){call_keep_encoded(call)}, error);
}

bool playback_forward(const Visit *visit, int layer, Error *error) {
    Call call = call_for(visit, layer);
    int crossing = train_share_first_crossing(call.stage->share, call.stage->trainee->program);
    return (layer != crossing || keep_encoded(&call, error)) &&
           play(&call, 0, call.placed->tape.forward_count, error);
}

bool playback_backward(const Visit *visit, int layer, Error *error) {
    Call call = call_for(visit, layer);
    return play(&call, call.placed->tape.forward_count, call.placed->tape.count, error);
}
