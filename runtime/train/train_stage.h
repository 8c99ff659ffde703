/* A training stage's memory and tapes. Only its device's thread uses it. */
#pragma once

#include "runtime/plan/train_plan.h"
#include "runtime/tape/shapes.h"

typedef struct {
    Tape tape;
    size_t offsets[MAX_VALUES]; /* within the work region, or one micro-batch's kept region */
} PlacedTape;

/* The optimiser's state for matrices, where the device has no room for it. */
typedef struct {
    Device *cpu;
    float *slots[SLOTS]; /* but the gradient's */
    float *chunks[2];    /* pinned */
    Fence *arrived[2];
} HostOptimizer;

typedef struct {
    Device *device;
    const Trainee *trainee;
    const TrainLimits *limits;
    const TrainShare *share;
    TrainLayout layout;
    char *base;
    WeightPlace *places; /* by weight */
    PlacedTape *tapes;   /* by layer from the share's first, and then the embedding's */
    HostOptimizer host;
} TrainStageMemory;

/* Allocates, and zeroes the optimiser's blocks. Closing is due even if this fails. */
bool train_stage_open(TrainStageMemory *stage, Device *device, const Trainee *trainee,
                      const TrainPlan *plan, int index, int host_threads, Error *error);
void train_stage_close(TrainStageMemory *stage);

static inline const PlacedTape *train_stage_tape(const TrainStageMemory *stage, int layer) {
    LayerRange layers = stage->share->layers;
    return &stage->tapes[(layer == EMBEDDING_LAYER ? layers.end : layer) - layers.first];
}

/* One of several regions that lie back to back; NULL if they are empty. */
static inline void *train_stage_copy(const TrainStageMemory *stage, Region first, int copy) {
    return first.bytes ? stage->base + first.offset + copy * first.bytes : NULL;
}

static inline void *train_stage_region(const TrainStageMemory *stage, Region region) {
    return train_stage_copy(stage, region, 0);
}

/* What ops read; NULL for NO_WEIGHT. */
static inline void *train_stage_weight(const TrainStageMemory *stage, int weight) {
    return weight == NO_WEIGHT ? NULL : train_stage_region(stage, stage->places[weight].stored);
}

static inline Matrix train_stage_matrix(const TrainStageMemory *stage, int weight) {
    Matrix matrix = shape_matrix(stage->trainee, &stage->share->target, weight);
    matrix.data = train_stage_weight(stage, weight);
    return matrix;
}

/* A weight's part of a slot on the device; NULL unless it is trained and the slot is there. */
static inline float *train_stage_slot(const TrainStageMemory *stage, int weight, Slot slot) {
    if (!trainee_trains(stage->trainee, weight))
        return NULL;
    char *block =
        train_stage_region(stage, stage->layout.blocks[stage->trainee->roles[weight].block][slot]);
    return block ? (float *)(block + stage->places[weight].block_offset) : NULL;
}

static inline Matrix train_stage_slot_matrix(const TrainStageMemory *stage, int weight, Slot slot) {
    Matrix matrix = shape_in_f32(stage->trainee, weight);
    matrix.data = train_stage_slot(stage, weight, slot);
    return matrix;
}

static inline bool train_stage_clear(const TrainStageMemory *stage, Region region, Error *error) {
    return !region.bytes || stage->device->backend->train->clear(
                                stage->device, stage->base + region.offset, region.bytes, error);
}
