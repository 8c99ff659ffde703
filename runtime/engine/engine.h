/* A loaded model, ready for jobs. */
#pragma once

#include <pthread.h>

#include "runtime/engine/client.h"
#include "runtime/engine/codec.h"
#include "runtime/engine/feeder.h"
#include "runtime/engine/fleet.h"
#include "runtime/engine/runner.h"

typedef struct LayerspanEngine {
    char *name, *plan_json;
    Blueprint blueprint;
    Codec codec;            /* empty if only tokens are wanted */
    Checkpoint *checkpoint; /* NULL with random weights */
    WeightSource *weights;
    Fleet fleet;
    Runner *runners[MAX_STAGES]; /* one for each replica */
    Feeder *feeder;
    int cache_slots; /* the least of any replica, so that each can run any request */
    Trace *trace;    /* NULL unless asked for */
    bool tallies;
    Client client;
    atomic_uint_fast64_t clients_created;

    pthread_mutex_t languages_lock; /* they are described when first asked for */
    LayerspanLanguage *languages;
} Engine;

static inline const Description *engine_model(const Engine *engine) {
    return &engine->blueprint.program->description;
}
