/* A micro-batch: whole examples, packed without padding into a flat message that the host and each
 * stage's kernels read. */
#pragma once

#include "kernels/train_ops.h"
#include "runtime/tape/trainee.h"

/* What a training plan promises never to exceed. */
typedef struct {
    int rows[SIDES];    /* of a micro-batch; 0 for the source of a decoder-only model */
    int longest[SIDES]; /* of one example; at most `rows` */
    int examples;       /* of a micro-batch */
    int loss_rows;      /* whose logits exist at once; a multiple of ROW_ALIGN */
    int round;          /* micro-batches that a replica is given before its pipeline drains */
} TrainLimits;

/* Nothing is added to it: the decoder's first input is its start token, or a text's first. */
typedef struct {
    const int32_t *tokens[SIDES];
    int counts[SIDES];
    const int32_t *targets; /* [counts[SIDE_TARGET]] what should follow each, or NO_TARGET */
} Example;

/* The header. The arrays of MicroArrays follow it. */
typedef struct {
    int32_t examples;
    int32_t rows[SIDES], longest[SIDES];
    int32_t ordered_tokens[SIDES];
    int32_t is_new_shape; /* boolean: its replica has yet to rehearse so many rows */
} MicroBatch;

/* Each has an entry for every row of the side, but `sequences` has one for every example. */
typedef struct {
    uint64_t *keys; /* for dropout */
    Sequence *sequences;
    int32_t *tokens;
    int32_t *positions;                    /* rows of a table, NO_ROW, or places for a rotation */
    int32_t *token_order, *position_order; /* as GatherGradientOp takes them */
} SideArrays;

typedef struct {
    SideArrays sides[SIDES];
    Sequence *cross_sequences;
    int32_t *targets;
} MicroArrays;

size_t micro_batch_bytes(const TrainLimits *limits);

/* `message` may be device memory: only addresses are computed. */
MicroArrays micro_batch_arrays(const TrainLimits *limits, void *message);

/* Packs the examples, which must be within the limits. Dropout depends on an example's key. */
void micro_batch_pack(const Description *model, const TrainLimits *limits,
                      const Example *const *examples, const uint64_t *keys, int count,
                      MicroBatch *message);
