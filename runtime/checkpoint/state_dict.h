/* What the pickle of a PyTorch state dict means, in either container. */
#pragma once

#include "runtime/checkpoint/contents.h"
#include "runtime/checkpoint/pickle.h"

/* A tensor as torch saves it: a view of a storage. Its strings belong to the pickle. */
typedef struct {
    Tensor tensor; /* its offset counts from the start of the storage */
    const char *storage_key;
    uint64_t storage_bytes;
    uint64_t element_bytes;
} View;

typedef struct {
    Pickle pickle;
    View *views;
    size_t count;
} StateDict;

/* Whether a state dict's pickle may name this global. */
bool state_dict_allows(const char *global);

/* Needs state_dict_free() even on failure. */
bool state_dict_read(StateDict *dict, const WeightFile *file, uint64_t offset_bytes, Error *error);
void state_dict_free(StateDict *dict);
