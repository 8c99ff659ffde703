/* What a run builds on and a checkpoint does not hold: the model's config and its own weights. A
 * hub id can come to mean another revision, and a folder can be edited. */
#pragma once

#include "runtime/train/saving.h"

/* The object for Saving.footing, which the caller owns. It needs no trainer. */
json_t *footing_describe(const Saving *saving, Error *error);

/* Refuses `earlier`, which has the keys of such an object, unless it agrees with the run's. */
bool footing_match(const json_t *earlier, const Saving *saving, Error *error);
