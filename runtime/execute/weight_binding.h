/* The inside of a WeightSource: which tensor holds each part of each weight. */
#pragma once

#include "runtime/checkpoint/adapter.h"
#include "runtime/execute/weight_source.h"

typedef struct {
    const Tensor *tensor;         /* NULL for an absent optional weight */
    const AdaptedModule *adapted; /* or NULL */
} BoundPart;

struct WeightSource {
    const Program *program;
    const Checkpoint *checkpoint;
    const Adapter *adapter;
    BoundPart parts[][MAX_PARTS]; /* [weight_count] */
};
