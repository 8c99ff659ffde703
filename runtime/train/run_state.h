/* How far a run has come, and what it must stay to be the same run. Checkpoints hold it as JSON. */
#pragma once

#include <jansson.h>

#include "runtime/train/curve.h"
#include "runtime/train/recipe.h"
#include "runtime/train/trainer.h"

/* Starts zeroed. */
typedef struct {
    int64_t step; /* the last that is done */
    LossScale scale;
    double first_loss;
    int wild_steps; /* the latest, whose losses were all far worse than guessing */
    Curve training, validation;
} RunState;

/* All that decides a run's losses, besides the model. */
typedef struct {
    const Recipe *recipe;
    Course course;
    size_t examples;
    uint64_t data_digest;
    const char *date; /* that a chat template tells, or NULL */
} RunIdentity;

/* The caller owns the reference. */
json_t *run_state_write(const RunState *state, const RunIdentity *identity, Error *error);

/* Refuses the state of another run, and names what differs. */
bool run_state_read(const json_t *saved, const RunIdentity *identity, RunState *state,
                    Error *error);

/* The identity's date, which is needed before the data can be read. */
const char *run_state_date(const json_t *saved);
