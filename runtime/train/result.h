/* The parts of a run's result. */
#pragma once

#include "runtime/train/saving.h"

/* Stages the files of weights, and last the index of shards, if there are several. */
bool result_stage_weights(const Saving *saving, Error *error);
/* An upper bound of their size. */
size_t result_weight_bytes(const Trainee *trainee);

/* The model's config.json. The caller owns the reference. */
json_t *result_read_config(const Saving *saving, Error *error);

/* The files that are copied or derived from the model's, in the order in which to publish them. A
 * NULL folder only checks that they can be made. Adds their sizes to `bytes`. */
bool result_stage_companions(const Saving *saving, RunFolder *folder, size_t *bytes, Error *error);

/* A NULL value counts as a lack of memory, and a NULL folder gets nothing. */
bool result_stage_json(RunFolder *folder, const char *name, const json_t *value, Error *error);
