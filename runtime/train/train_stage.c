#include "runtime/train/train_stage.h"

#include "base/memory.h"

static void place_tapes(TrainStageMemory *stage) {
    const TrainShare *share = stage->share;
    bool narrow = train_rows_dtype(&share->target) != DTYPE_F32;
    size_t kept_bytes = 0;
    for (int layer = share->layers.first; layer <= share->layers.end; layer++) {
        PlacedTape *placed = &stage->tapes[layer - share->layers.first];
        tape_record(stage->trainee, layer == share->layers.end ? EMBEDDING_LAYER : layer, narrow,
                    train_share_keep(share, layer), &placed->tape);
        LayerNeeds needs = train_layout_tape(stage->trainee, stage->limits, &share->target,
                                             &placed->tape, placed->offsets);
        for (int value = 0; value < placed->tape.value_count; value++)
            placed->offsets[value] += placed->tape.values[value].home == HOME_KEPT ? kept_bytes : 0;
        kept_bytes += needs.kept_bytes;
    }
}

static bool open_host_optimizer(TrainStageMemory *stage, int threads, Error *error) {
    HostOptimizer *host = &stage->host;
    Device *device = stage->device;
    size_t bytes = stage->layout.blocks[BLOCK_MATRICES][SLOT_GRADIENT].bytes;
    host->cpu = cpu_backend.open(&(DeviceOptions){.threads = threads}, error);
    bool ok = host->cpu;
    for (Slot slot = 0; ok && slot < SLOTS; slot++)
        ok = slot == SLOT_GRADIENT || (host->slots[slot] = memory_alloc(bytes, 1, error));
    for (int i = 0; ok && i < 2; i++)
        ok = (host->chunks[i] =
                  device->backend->alloc_host(device, HOST_OPTIMIZER_CHUNK_BYTES, error)) &&
             (host->arrived[i] = device->backend->create_fence(device, error));
    return ok;
}

static void close_host_optimizer(HostOptimizer *host, Device *device) {
    for (int i = 0; i < 2; i++) {
        if (host->chunks[i])
            device->backend->release_host(device, host->chunks[i]);
        if (host->arrived[i])
            device->backend->destroy_fence(device, host->arrived[i]);
    }
    for (Slot slot = 0; slot < SLOTS; slot++)
        free(host->slots[slot]);
    if (host->cpu)
        cpu_backend.close(host->cpu);
}

static bool clear_blocks(const TrainStageMemory *stage, Error *error) {
    for (Block block = 0; block < BLOCKS; block++)
        for (Slot slot = 0; slot < SLOTS; slot++)
            if (!train_stage_clear(stage, stage->layout.blocks[block][slot], error))
                return false;
    return train_stage_clear(stage, stage->layout.mask, error);
}

bool train_stage_open(TrainStageMemory *stage, Device *device, const Trainee *trainee,
                      const TrainPlan *plan, int index, int host_threads, Error *error) {
    const TrainShare *share = &plan->stages[index].share;
    *stage = (TrainStageMemory){
        device,
        trainee,
        &plan->limits,
        share,
        .places = memory_alloc(trainee->program->weight_count, sizeof(WeightPlace), error),
        .tapes =
            memory_alloc(share->layers.end - share->layers.first + 1, sizeof(PlacedTape), error)};
    if (!stage->places || !stage->tapes)
        return false;
    stage->layout = train_layout_stage(trainee, &plan->limits, share, stage->places);
    place_tapes(stage);
    stage->base = device->backend->alloc(device, stage->layout.total_bytes, error);
    return stage->base && clear_blocks(stage, error) &&
           (!stage->layout.host_bytes || open_host_optimizer(stage, host_threads, error));
}

void train_stage_close(TrainStageMemory *stage) {
    close_host_optimizer(&stage->host, stage->device);
    if (stage->base)
        stage->device->backend->release(stage->device, stage->base, stage->layout.total_bytes);
    free(stage->places);
    free(stage->tapes);
    *stage = (TrainStageMemory){0};
}
