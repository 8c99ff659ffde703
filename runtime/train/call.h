/* Turns a tape's instruction into a kernel's op, with the addresses of one micro-batch on a stage.
 */
#pragma once

#include "runtime/train/train_stage.h"

/* How a round's micro-batches are run. */
typedef struct {
    int32_t trains; /* boolean; else there is no dropout, and the loss is taken going forward */
    float smoothing;
    float gradient_scale; /* of each row's loss */
} Purpose;

/* A micro-batch on a stage. The lane's message and mailbox hold it and its stream. */
typedef struct {
    const TrainStageMemory *stage;
    const MicroBatch *batch; /* in host memory */
    int lane, kept_copy;
    Purpose purpose;
} Visit;

typedef struct {
    const Visit *visit;
    const TrainStageMemory *stage;
    Device *device;
    const TrainKernels *kernels;
    const Description *model;
    Dtype dtype;
    MicroArrays arrays;
    const PlacedTape *placed;
    const Instruction *instruction;
} Call;

/* Its instruction is left for the caller to set. */
Call call_for(const Visit *visit, int layer);

/* A side's rows of the stream. */
char *call_stream(const Call *call, Side side);

GatherOp call_gather(const Call *call);
GatherGradientOp call_gather_gradient(const Call *call);
NormOp call_norm(const Call *call);
NormGradientOp call_norm_gradient(const Call *call);
LinearOp call_linear(const Call *call);
ProductOp call_product(const Call *call, ProductKind kind);
/* The operand `output` gives the number of columns. */
BlendOp call_blend(const Call *call, Operand output);
BlendGradientOp call_blend_gradient(const Call *call);
SequenceAttentionOp call_attention(const Call *call);
AttentionGradientOp call_attention_gradient(const Call *call);

/* Copies the encoder's output out of the stream. It needs no instruction. */
BlendOp call_keep_encoded(const Call *call);
