/* Makes weight files byte by byte in the scratch folder, for cases that no real writer produces or
 * that are too large to commit. */
#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "tests/hub/scratch.h"

#define SAFETENSORS "model.safetensors"
#define TORCH "pytorch_model.bin"

/* Starts zeroed. */
typedef struct {
    char *at;
    size_t size, capacity;
} Bytes;

void put_bytes(Bytes *bytes, const void *data, size_t size);
void put_number(Bytes *bytes, uint64_t number, size_t size);
#define put_literal(bytes, literal) put_bytes(bytes, literal, sizeof(literal) - 1)

typedef struct {
    const char *name, *storage_class, *key;
    int64_t storage_elements, offset, shape[2], strides[2];
} ViewSpec;

/* The pickle of a state dict. */
void put_state_dict(Bytes *pickle, const ViewSpec *views, size_t count);

typedef struct {
    const char *name;
    const void *data;
    uint64_t size_bytes;
    uint64_t hole_bytes; /* zeros before the data, which take no room on disk */
    int method;
} ZipEntry;

void write_zip(const ZipEntry *entries, size_t count);

/* A zip of the views, whose one storage has key "0". */
void write_views(const ViewSpec *views, size_t count, const void *storage, size_t storage_bytes);

/* The data is zeros. */
void write_safetensors(const char *path, const char *header, size_t data_bytes);

Checkpoint *open_folder(const char *folder, Error *error);
