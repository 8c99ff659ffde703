/* What claiming a run's folder and publishing files in it share. */
#pragma once

#include "runtime/train/run_folder.h"

#define PRIVATE ".layerspan"
#define LOCK PRIVATE "/lock"
#define PARTIAL PRIVATE "/partial"
/* For each name, the marks of the contents that a run may have left under it. */
#define RECORD PRIVATE "/written.json"

struct RunFolder {
    char *path;
    Reporter reporter;
    int descriptor, lock;
    bool created, had_checkpoint;
    char **staged; /* paths */
    size_t staged_count, staged_capacity;
};

/* A broken disk is an error, and never taken for a missing file. */
bool run_folder_find(const RunFolder *folder, const char *name, bool *found, Error *error);
/* Words errno, and is always false. */
bool run_folder_cannot_write(const RunFolder *folder, const char *name, Error *error);
/* Puts the names in a folder, given relative to the run's, on the disk. */
bool run_folder_sync(const RunFolder *folder, const char *name, Error *error);
