/* A model's stored tensors, read in place from safetensors or PyTorch files, whole or sharded. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/checkpoint/weight_file.h"
#include "runtime/hub/repository.h"

enum { TENSOR_MAX_RANK = 8 };

typedef enum { STORED_F32, STORED_F16, STORED_BF16, STORED_F64, STORED_OTHER } StoredType;

typedef struct {
    const char *name;
    StoredType type; /* STORED_OTHER, such as an integer mask, is listed but cannot be read */
    int rank;
    int64_t shape[TENSOR_MAX_RANK];
    int64_t strides[TENSOR_MAX_RANK]; /* in elements */
    int file;                         /* with the offset, tells tensors that share storage */
    uint64_t offset_bytes;
} Tensor;

typedef struct Checkpoint Checkpoint;
typedef struct Adapter Adapter;

/* Reads only the tables of contents, and checks that every tensor lies inside its file. An open
 * checkpoint is thread-safe and needs the repository no longer. */
Checkpoint *checkpoint_open(Repository *repository, Error *error);
Checkpoint *checkpoint_open_safetensors(const char *path, Error *error);
void checkpoint_close(Checkpoint *checkpoint);

/* NULL unless the repository was an adapter. The checkpoint's own tensors are then the base's. */
const Adapter *checkpoint_adapter(const Checkpoint *checkpoint);

size_t checkpoint_count(const Checkpoint *checkpoint);
/* The tensors form one array, so the difference of two pointers is an index. */
const Tensor *checkpoint_tensors(const Checkpoint *checkpoint);
/* NULL if absent. */
const Tensor *checkpoint_find(const Checkpoint *checkpoint, const char *name);
const WeightFile *checkpoint_file(const Checkpoint *checkpoint, const Tensor *tensor);

/* Reads rows first..first+count of a tensor of rank 2, or of its transpose, into f32
 * [count][width]. Rank 1 counts as a single row. It maps nothing and takes at most 2 MiB of working
 * memory. It fails once the file has been written to, so that two models are never mixed. */
bool checkpoint_read_rows(const Checkpoint *checkpoint, const Tensor *tensor, bool transposed,
                          int64_t first, int64_t count, float *rows, Error *error);
