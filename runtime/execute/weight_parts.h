/* How a weight corresponds to a checkpoint's tensors, for reading them and for writing them. */
#pragma once

#include "runtime/model/program.h"

typedef struct {
    int part, output;
} PartOutput;

/* Which output of which part is the weight's `output`, once stacking and pairing are undone. */
PartOutput weight_locate(const Weight *weight, int output);

typedef struct {
    char text[WEIGHT_NAME_BYTES + 32];
} FullName;

/* What Transformers calls a part: with the family's prefix, unless it belongs to the head. */
FullName weight_full_name(const Family *family, const char *name);
bool weight_is_of_head(const Family *family, const char *name);

typedef enum { FROM_BUCKETS, TO_BUCKETS } BucketMove;

/* Between [buckets][heads] and a weight of distances. Some buckets belong to no distance. */
void weight_move_distances(const Description *model, const Weight *weight, BucketMove move,
                           float *buckets, float *table);
