/* Turns a step's tokens into its first residual stream, on the host.
 *
 * Rows are read from the checkpoint as they are needed, so the token table takes no memory besides
 * the head's copy, and no device waits on another for its input. */
#pragma once

#include "runtime/execute/weight_source.h"
#include "runtime/model/step.h"

typedef struct Embedder Embedder;

/* Both arguments must outlive it. */
Embedder *embedder_create(const Program *program, const WeightSource *weights, Error *error);
void embedder_destroy(Embedder *embedder);

/* Fills stream[step->rows][width]. */
bool embedder_run(const Embedder *embedder, const Limits *limits, Step *step, float *stream,
                  Error *error);
