/* The output folder of a training run. Files appear in it whole or not at all, and are on the disk
 * when a call returns. It replaces only what it wrote itself: a file of the same name that the user
 * put there or changed is renamed, with a note. One thread at a time uses it. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/report.h"

#define RUN_CHECKPOINT_FILE "training.checkpoint"

typedef struct RunFolder RunFolder;

/* Makes the folder if need be, locks it until it is closed, and clears away what a killed run left
 * half written. Refuses one that is unwritable, held by another run, or not empty unless a run made
 * it, and one that has a result but no checkpoint to go on from. The reporter is copied. */
RunFolder *run_folder_open(const char *path, const Reporter *reporter, Error *error);
/* If nothing was ever saved, nothing is left behind. Takes NULL. */
void run_folder_close(RunFolder *folder);

const char *run_folder_path(const RunFolder *folder);

/* For small files such as a plot. */
bool run_folder_write(RunFolder *folder, const char *name, const void *bytes, size_t size_bytes,
                      Error *error);

/* When it was opened. */
bool run_folder_has_checkpoint(const RunFolder *folder);

/* `object` gets NULL if the file is missing or holds something else. A broken disk is an error. */
bool run_folder_read_json(const RunFolder *folder, const char *name, json_t **object, Error *error);

/* Larger files, and sets of them, are staged out of sight and then published together. This gives
 * the path at which to create one and flush it, valid until it is published or discarded. */
const char *run_folder_stage(RunFolder *folder, const char *name, Error *error);
bool run_folder_stage_bytes(RunFolder *folder, const char *name, const void *bytes,
                            size_t size_bytes, Error *error);

/* Moves the staged files into the folder, in the order in which they were staged. Then removes the
 * others that it once wrote and whose names match the pattern `superseded`, which may be NULL. */
bool run_folder_publish(RunFolder *folder, const char *superseded, Error *error);
/* Due after a failure between staging and publishing. */
void run_folder_discard(RunFolder *folder);
