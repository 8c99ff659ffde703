/* All that can be known of a run before weights are read or devices are opened. */
#pragma once

#include "runtime/execute/weight_source.h"
#include "runtime/hub/repository.h"
#include "runtime/plan/plan.h"

typedef struct {
    Repository *repository;
    Program *program;
    Generation generation;
    Machine machine;
    int stages;
    bool context_given;
    Objective objective;
    Plan plan;
} Blueprint;

/* Finds the model and reads its config.json, which fills the first two fields. Every rank
 * must find the same. blueprint_close is due even if this fails. */
bool blueprint_open(Blueprint *blueprint, const Options *options, const Reporter *reporter,
                    Error *error);
void blueprint_close(Blueprint *blueprint);

/* Every rank must find the same. The checkpoint stays NULL for random weights. Both start as NULL,
 * and are the caller's even if this fails. */
bool blueprint_open_weights(const Blueprint *blueprint, const Options *options,
                            Checkpoint **checkpoint, WeightSource **weights, Error *error);

/* Fills `generation` from the checkpoint alone. */
bool blueprint_read_generation(Blueprint *blueprint, Error *error);

/* Fills the rest. See machine_discover for `may_assume`. */
bool blueprint_plan(Blueprint *blueprint, const Options *options, bool may_assume, Error *error);

/* See plan_revise. A context that the planner chose may shrink too. */
bool blueprint_revise(Blueprint *blueprint, Error *error);

PlanInput blueprint_input(const Blueprint *blueprint);
