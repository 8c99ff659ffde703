/* One stage of the pipeline: an arena with its weights, and the graphs of its decode steps. Only
 * its device's thread uses it. */
#pragma once

#include "runtime/execute/arena.h"

enum { MAX_GRAPHS = 32 };

typedef struct {
    Arena arena;
    Graph *graphs[MAX_GRAPHS]; /* one for each bucket of rows, smallest first */
    int graph_count;
} Stage;

/* Allocates, loads, and on a GPU runs the largest steps once and captures the graphs, so that
 * whatever the libraries take on first use is taken now. stage_close is due even if this fails. */
bool stage_open(Stage *stage, Device *device, const Program *program, const Replica *replica,
                int index, const WeightSource *weights, LoadProgress *progress, Error *error);
void stage_close(Stage *stage);

/* Queues the step's work on the stream buffer. `step` stays untouched until that is done. */
bool stage_run(const Stage *stage, const Step *step, Error *error);
