/* One open file of weights. Messages leave out its path, which the caller adds once. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "base/error.h"

typedef struct {
    char *path;
    int descriptor;
    uint64_t size_bytes;
    struct timespec modified; /* as of opening, like the size */
    char start[32];
} WeightFile;

/* Takes `path`, and needs weight_file_close(), even on failure. Refuses what cannot be weights in
 * any format: a folder, an empty file, a Git LFS pointer. */
bool weight_file_open(WeightFile *file, char *path, Error *error);
void weight_file_close(WeightFile *file);

/* Fails unless the range lies inside the file. */
bool weight_file_holds(const WeightFile *file, uint64_t offset_bytes, uint64_t size_bytes,
                       Error *error);

/* Reads the whole range or fails. Thread-safe. */
bool weight_file_read(const WeightFile *file, uint64_t offset_bytes, size_t size_bytes, void *bytes,
                      Error *error);

/* Fails if the file was written to since it was opened. Called after a read, it vouches for it. */
bool weight_file_unchanged(const WeightFile *file, Error *error);

/* `magic` is no longer than `start`. */
bool weight_file_starts_with(const WeightFile *file, const char *magic, size_t magic_bytes);
