/* Named byte ranges of a file: the entries of a zip, or the storages of a legacy PyTorch file. */
#pragma once

#include <jansson.h>

#include "runtime/checkpoint/weight_file.h"

typedef struct {
    uint64_t offset_bytes, size_bytes;
} Extent;

/* Starts zeroed. */
typedef struct {
    json_t *table;
} Extents;

/* Fails unless the extent lies inside the file. */
bool extents_put(Extents *extents, const WeightFile *file, const char *name, Extent extent,
                 Error *error);
/* False if there is none by that name. */
bool extents_get(const Extents *extents, const char *name, Extent *extent);
void extents_free(Extents *extents);
