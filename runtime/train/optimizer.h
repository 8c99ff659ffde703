/* A stage's work on its gradients once a batch is done. */
#pragma once

#include "runtime/train/train_stage.h"

/* The matrices with a mask, the other matrices, and the vectors. Tables of distances are left to
 * whoever adds up their copies. */
enum { MEASURED_REGIONS = 3 };

typedef struct {
    float parts[MEASURED_REGIONS][SQUARE_PARTS];
} Squares;

/* Applies the mask. `squares` gets those of the gradients times `scale`, once the device has
 * finished. */
bool optimizer_measure(const TrainStageMemory *stage, float scale, Squares *squares, Error *error);

/* Both leave the gradients zero. */
bool optimizer_step(const TrainStageMemory *stage, AdamRule rule, Error *error);
bool optimizer_discard(const TrainStageMemory *stage, Error *error);
