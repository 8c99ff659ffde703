#include "runtime/execute/arena.h"

#include <sys/param.h>

#include "base/memory.h"

bool arena_open(Arena *arena, Device *device, const Program *program, const Replica *replica,
                int stage, Error *error) {
    const PlanStage *planned = &replica->stages[stage];
    *arena = (Arena){.device = device,
                     .program = program,
                     .limits = replica->limits,
                     .dtype = planned->target.dtype,
                     .layers = planned->layers,
                     .weights = memory_alloc(program->weight_count, sizeof(Region), error),
                     .caches = memory_alloc(program->layer_count, sizeof(Region), error)};
    if (!arena->weights || !arena->caches)
        return false;
    arena->layout = layout_stage(program, &replica->limits, &planned->target, planned->layers,
                                 replica->stage_count > 1, arena->weights, arena->caches);
    arena->base = device->backend->alloc(device, arena->layout.total_bytes, error);
    return arena->base;
}

void arena_close(Arena *arena) {
    if (arena->base)
        arena->device->backend->release(arena->device, arena->base, arena->layout.total_bytes);
    free(arena->weights);
    free(arena->caches);
    *arena = (Arena){0};
}

/* How many outputs pass through the host at a time. */
static int chunk_outputs(const Weight *weight) {
    if (weight->kind != WEIGHT_MATRIX)
        return weight->padded_outputs;
    size_t blocks = LOAD_CHUNK_BYTES / sizeof(float) / weight->inputs / MATRIX_BLOCK_OUTPUTS;
    return MIN((int)MAX(blocks, 1) * MATRIX_BLOCK_OUTPUTS, weight->padded_outputs);
}

static bool store_chunk(const Arena *arena, int index, int first, int count, const float *values,
                        Error *error) {
    Device *device = arena->device;
    const Backend *backend = device->backend;
    if (arena->program->weights[index].kind == WEIGHT_MATRIX) {
        Matrix matrix = arena_matrix(arena, index);
        return backend->load_matrix(device, &matrix, first, count, values, error);
    }
    return backend->upload(device, arena_weight(arena, index), values, count * sizeof *values,
                           error) &&
           backend->finish(device, error);
}

bool arena_load(const Arena *arena, const WeightSource *weights, LoadProgress *progress,
                Error *error) {
    AUTO_FREE float *chunk = NULL;
    size_t capacity = 0;
    for (int index = 0; index < (int)arena->program->weight_count; index++) {
        const Weight *weight = &arena->program->weights[index];
        if (!layers_hold(arena->layers, weight->layer))
            continue;
        int outputs = chunk_outputs(weight);
        size_t values = MAX((size_t)outputs * weight->inputs, LOAD_CHUNK_BYTES / sizeof *chunk);
        if (!memory_reserve(&chunk, &capacity, values, sizeof *chunk, error))
            return false;
        for (int first = 0; first < weight->padded_outputs; first += outputs) {
            int count = MIN(outputs, weight->padded_outputs - first);
            if (progress->abandoned)
                return error_set(error, STATUS_FAILED, "loading was abandoned");
            if (!weight_source_read(weights, index, first, count, chunk, error) ||
                !store_chunk(arena, index, first, count, chunk, error))
                return false;
            progress->loaded_values += (size_t)count * weight->inputs;
        }
    }
    return arena->device->backend->finish(arena->device, error);
}
