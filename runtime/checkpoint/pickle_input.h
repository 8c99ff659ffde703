/* A pickle's bytes, in order. Only its last opcode tells its length, so they come through a window.
 */
#pragma once

#include "runtime/checkpoint/weight_file.h"

typedef struct {
    const WeightFile *file;
    uint64_t start_bytes, position_bytes;
    uint64_t window_start_bytes, window_end_bytes; /* start at 0 */
    char window[4096];
} PickleInput;

/* Both fail if that many more would pass the end of the file or the limit on a pickle's size. */
bool pickle_input_holds(const PickleInput *input, size_t size_bytes, Error *error);
bool pickle_input_take(PickleInput *input, size_t size_bytes, void *bytes, Error *error);
