/* What a training run keeps in its folder: a checkpoint to resume from, and the result.
 *
 * A run opens the folder, calls saving_check, and opens the checkpoint if there is one, all before
 * it loads the trainer. It saves between trainer_update and the next trainer_differentiate. At the
 * end it saves a checkpoint and then the result, so that a kill between the two loses nothing. */
#pragma once

#include <jansson.h>

#include "runtime/train/run_folder.h"
#include "runtime/train/trainer.h"

/* All borrowed. Saving takes NAMED_WORK_BYTES of host memory. */
typedef struct {
    RunFolder *folder;
    Repository *repository; /* of the model that the run started from */
    const Trainee *trainee;
    const WeightSource *weights; /* for the trainee's program */
    Trainer *trainer;            /* may be NULL for saving_check */
    json_t *footing;             /* from footing_describe; only checkpoints need it */
    size_t shard_bytes; /* of a model's files, at most, but for a larger tensor; 0 for 5 GB */
} Saving;

/* Fails now where saving would fail later: the folder is the model's own, the disk lacks room for
 * the result and for the `checkpoints` that the run expects to save (each replaces the last), or a
 * new adapter would have another adapter as its base. It also fetches the files that the result
 * will copy. */
bool saving_check(const Saving *saving, int64_t checkpoints, Error *error);

/* Replaces the folder's checkpoint by the trained values, both moments and `state`, an object of
 * the caller's whose numbers come back exactly. After a failure the last checkpoint is whole. */
bool saving_write_checkpoint(const Saving *saving, const json_t *state, Error *error);

typedef struct SavedCheckpoint SavedCheckpoint;

/* Sets `saved` to NULL if the folder has none. It reads the whole file, so one that is truncated,
 * altered or from a later release is refused here. */
bool saved_checkpoint_open(const RunFolder *folder, SavedCheckpoint **saved, Error *error);
/* Takes NULL. */
void saved_checkpoint_close(SavedCheckpoint *saved);

/* The caller's object, which lives as long as `saved` unless the caller takes a reference. */
json_t *saved_checkpoint_state(const SavedCheckpoint *saved);

/* After trainer_load, with any plan. Refuses a checkpoint of another model or method. */
bool saved_checkpoint_restore(const SavedCheckpoint *saved, const Saving *saving, Error *error);

/* Writes a Hugging Face model in f32, or a PEFT adapter, with the tokenizer's files. */
bool saving_write_result(const Saving *saving, Error *error);
