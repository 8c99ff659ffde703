#include "runtime/train/optimizer.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

bool optimizer_measure(const TrainStageMemory *stage, float scale, Squares *squares, Error *error) {
    Device *device = stage->device;
    const TrainLayout *layout = &stage->layout;
    Region matrices = layout->blocks[BLOCK_MATRICES][SLOT_GRADIENT], mask = layout->mask;
    Region regions[MEASURED_REGIONS] = {{matrices.offset, mask.bytes},
                                        {matrices.offset + mask.bytes, matrices.bytes - mask.bytes},
                                        layout->blocks[BLOCK_VECTORS][SLOT_GRADIENT]};
    *squares = (Squares){0};
    for (int i = 0; i < MEASURED_REGIONS; i++) {
        SquaresOp op = {regions[i].bytes / sizeof(float), train_stage_region(stage, regions[i]),
                        i == 0 ? train_stage_region(stage, mask) : NULL, scale,
                        train_stage_region(stage, layout->squares)};
        if (op.count && !(device->backend->train->squares(device, &op, error) &&
                          device->backend->download(device, squares->parts[i], op.parts,
                                                    sizeof squares->parts[i], error)))
            return false;
    }
    return true;
}

static bool step_on_device(const TrainStageMemory *stage, Block block, AdamRule rule,
                           Error *error) {
    const Region *slots = stage->layout.blocks[block];
    AdamOp op = {slots[SLOT_GRADIENT].bytes / sizeof(float),
                 rule,
                 train_stage_region(stage, slots[SLOT_VALUE]),
                 train_stage_region(stage, slots[SLOT_GRADIENT]),
                 train_stage_region(stage, slots[SLOT_MEAN]),
                 train_stage_region(stage, slots[SLOT_VARIANCE])};
    return !op.count || stage->device->backend->train->adam(stage->device, &op, error);
}

/* Refreshes the matrices of 16 bits from their f32 values, which lie in `slot`. */
static bool round_matrices(const TrainStageMemory *stage, Slot slot, Error *error) {
    for (int weight = 0; weight < (int)stage->trainee->program->weight_count; weight++) {
        if (!train_share_holds(stage->share, stage->trainee, weight))
            continue;
        Matrix from = train_stage_slot_matrix(stage, weight, slot);
        Matrix to = train_stage_matrix(stage, weight);
        if (from.data && to.dtype != DTYPE_F32 &&
            !stage->device->backend->train->round_matrix(stage->device, &from, &to, error))
            return false;
    }
    return true;
}

static Region chunk_of(Region whole, size_t chunk) {
    size_t done = MIN(chunk * HOST_OPTIMIZER_CHUNK_BYTES, whole.bytes);
    return (Region){whole.offset + done, MIN(whole.bytes - done, HOST_OPTIMIZER_CHUNK_BYTES)};
}

static bool fetch_gradients(const TrainStageMemory *stage, size_t chunk, Error *error) {
    Device *device = stage->device;
    Region part = chunk_of(stage->layout.blocks[BLOCK_MATRICES][SLOT_GRADIENT], chunk);
    return !part.bytes ||
           (device->backend->download(device, stage->host.chunks[chunk % 2],
                                      train_stage_region(stage, part), part.bytes, error) &&
            device->backend->record_fence(device, stage->host.arrived[chunk % 2], error));
}

static bool step_chunk(const TrainStageMemory *stage, AdamRule rule, size_t chunk, Region to,
                       Error *error) {
    const HostOptimizer *host = &stage->host;
    Device *device = stage->device;
    size_t first = chunk * HOST_OPTIMIZER_CHUNK_BYTES / sizeof(float);
    AdamOp op = {to.bytes / sizeof(float),        rule,
                 host->slots[SLOT_VALUE] + first, host->chunks[chunk % 2],
                 host->slots[SLOT_MEAN] + first,  host->slots[SLOT_VARIANCE] + first};
    for (bool arrived = false; !arrived;)
        if (!device->backend->wait_fence(device, host->arrived[chunk % 2], INT_MAX, &arrived,
                                         error))
            return false;
    if (!cpu_backend.train->adam(host->cpu, &op, error))
        return false;
    memcpy(op.gradients, op.values, to.bytes);
    return device->backend->upload(device, train_stage_region(stage, to), op.gradients, to.bytes,
                                   error);
}

/* One chunk travels while the host works on the other. Values that are still to be rounded come
 * back to the gradient's place. */
static bool step_on_host(const TrainStageMemory *stage, AdamRule rule, Error *error) {
    const Region *slots = stage->layout.blocks[BLOCK_MATRICES];
    Slot landing = slots[SLOT_VALUE].bytes ? SLOT_VALUE : SLOT_GRADIENT;
    bool ok = fetch_gradients(stage, 0, error);
    for (size_t chunk = 0; ok && chunk_of(slots[landing], chunk).bytes; chunk++)
        ok = fetch_gradients(stage, chunk + 1, error) &&
             step_chunk(stage, rule, chunk, chunk_of(slots[landing], chunk), error);
    return ok && round_matrices(stage, landing, error) &&
           train_stage_clear(stage, slots[SLOT_GRADIENT], error);
}

bool optimizer_step(const TrainStageMemory *stage, AdamRule rule, Error *error) {
    AdamRule undecayed = rule;
    undecayed.decay = 1;
    if (!step_on_device(stage, BLOCK_VECTORS, undecayed, error) ||
        !step_on_device(stage, BLOCK_DISTANCES, undecayed, error))
        return false;
    if (stage->host.cpu)
        return step_on_host(stage, rule, error);
    return step_on_device(stage, BLOCK_MATRICES, rule, error) &&
           round_matrices(stage, SLOT_VALUE, error);
}

bool optimizer_discard(const TrainStageMemory *stage, Error *error) {
    for (Block block = 0; block < BLOCKS; block++)
        if (!train_stage_clear(stage, stage->layout.blocks[block][SLOT_GRADIENT], error))
            return false;
    return true;
}
