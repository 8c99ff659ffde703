#include "runtime/train/slots.h"

#include <string.h>

#include "runtime/execute/weight_parts.h"
#include "runtime/model/positions.h"

static const Weight *weight_of(const TrainStageMemory *stage, int weight) {
    return &stage->trainee->program->weights[weight];
}

/* What the host has is in the device's layout. Between steps the gradient is all zero, so it can
 * lend its place for the conversion. */
typedef struct {
    char *host; /* NULL if the host does not have the slot */
    Region lent;
} Passage;

static Passage passage_of(const TrainStageMemory *stage, SlotRows rows) {
    char *slot = (char *)stage->host.slots[rows.slot];
    if (!slot || stage->trainee->roles[rows.weight].block != BLOCK_MATRICES)
        return (Passage){0};
    const BackendSizes *sizes = stage->share->target.sizes;
    int inputs = weight_of(stage, rows.weight)->inputs;
    size_t offset = stage->places[rows.weight].block_offset +
                    sizes->matrix_bytes(DTYPE_F32, rows.first, inputs);
    return (Passage){slot + offset,
                     {stage->layout.blocks[BLOCK_MATRICES][SLOT_GRADIENT].offset + offset,
                      sizes->matrix_bytes(DTYPE_F32, rows.count, inputs)}};
}

bool slots_read(const TrainStageMemory *stage, SlotRows rows, float *values, Error *error) {
    Device *device = stage->device;
    const Backend *backend = device->backend;
    Passage passage = passage_of(stage, rows);
    Matrix from =
        train_stage_slot_matrix(stage, rows.weight, passage.host ? SLOT_GRADIENT : rows.slot);
    if (weight_of(stage, rows.weight)->kind != WEIGHT_MATRIX)
        return backend->download(device, values, from.data, rows.count * sizeof *values, error) &&
               backend->finish(device, error);
    return (!passage.host || backend->upload(device, train_stage_region(stage, passage.lent),
                                             passage.host, passage.lent.bytes, error)) &&
           backend->train->read_matrix(device, &from, rows.first, rows.count, values, error) &&
           train_stage_clear(stage, passage.lent, error);
}

static bool store(const TrainStageMemory *stage, SlotRows rows, Matrix to, const float *values,
                  Error *error) {
    return !to.data || loading_store(stage->device, weight_of(stage, rows.weight), to, rows.first,
                                     rows.count, values, error);
}

static bool store_on_host(const TrainStageMemory *stage, SlotRows rows, const float *values,
                          Error *error) {
    Device *device = stage->device;
    Passage passage = passage_of(stage, rows);
    return !passage.host ||
           (store(stage, rows, train_stage_slot_matrix(stage, rows.weight, SLOT_GRADIENT), values,
                  error) &&
            device->backend->download(device, passage.host, train_stage_region(stage, passage.lent),
                                      passage.lent.bytes, error) &&
            train_stage_clear(stage, passage.lent, error) &&
            device->backend->finish(device, error));
}

bool slots_write(const TrainStageMemory *stage, SlotRows rows, const float *values, Error *error) {
    Matrix exact = train_stage_slot_matrix(stage, rows.weight, rows.slot);
    Matrix read = train_stage_matrix(stage, rows.weight);
    return store(stage, rows, exact, values, error) && store_on_host(stage, rows, values, error) &&
           (rows.slot != SLOT_VALUE || read.data == exact.data ||
            store(stage, rows, read, values, error));
}

typedef struct {
    const TrainStageMemory *stage;
    const WeightSource *weights;
    uint64_t seed;
} Filling;

/* Uniform within the inverse root of the inputs, as PEFT starts it. */
static void start_down(const Filling *filling, SlotRows rows, float *values) {
    const Trainee *trainee = filling->stage->trainee;
    const Weight *base = weight_of(filling->stage, trainee->roles[rows.weight].base);
    size_t start = (size_t)rows.first * base->inputs;
    size_t end = (size_t)base->part_count * trainee->method.adapter_rank * base->inputs;
    uint64_t seed = random_bits(filling->seed, rows.weight);
    float spread = 2 / sqrtf((float)base->inputs);
    for (size_t i = 0; i < (size_t)rows.count * base->inputs; i++)
        values[i] = start + i < end ? spread * (random_unit(seed, start + i) - 0.5f) : 0;
}

static bool store_mask(const TrainStageMemory *stage, SlotRows rows, float *values, Error *error) {
    const Role *role = &stage->trainee->roles[rows.weight];
    int rank = stage->trainee->method.adapter_rank;
    Matrix mask = shape_in_f32(stage->trainee, rows.weight);
    mask.data = stage->base + stage->layout.mask.offset + stage->places[rows.weight].block_offset;
    const Weight *base = weight_of(stage, role->base);
    for (int row = 0; row < rows.count; row++) {
        int part = weight_locate(base, rows.first + row).part;
        for (int column = 0; column < mask.inputs; column++)
            values[(size_t)row * mask.inputs + column] = column / rank == part ? 1 : 0;
    }
    return store(stage, rows, mask, values, error);
}

static bool make_values(const Filling *filling, SlotRows rows, float *values, Error *error) {
    const TrainStageMemory *stage = filling->stage;
    Origin origin = stage->trainee->roles[rows.weight].origin;
    if (origin == ORIGIN_CHECKPOINT)
        return weight_source_read(filling->weights, rows.weight, rows.first, rows.count, values,
                                  error);
    if (origin == ORIGIN_SINUSOID) {
        positions_fill_sinusoid(&stage->trainee->program->description, rows.first, rows.count,
                                values);
        return true;
    }
    if (trainee_masks(stage->trainee, rows.weight) && !store_mask(stage, rows, values, error))
        return false;
    if (origin == ORIGIN_ADAPTER_DOWN)
        start_down(filling, rows, values);
    else
        memset(values, 0, sizeof *values * rows.count * weight_of(stage, rows.weight)->inputs);
    return true;
}

static bool move_chunk(const void *context, int weight, int first, int count, float *chunk,
                       Error *error) {
    const Filling *filling = context;
    SlotRows rows = {weight, SLOT_VALUE, first, count};
    return filling->stage->trainee->roles[weight].block == BLOCK_ALIAS ||
           (make_values(filling, rows, chunk, error) &&
            slots_write(filling->stage, rows, chunk, error));
}

bool slots_load(const TrainStageMemory *stage, const WeightSource *weights, uint64_t seed,
                LoadProgress *progress, Error *error) {
    const Program *program = stage->trainee->program;
    LayerRange layers = stage->share->layers;
    return loading_run(stage->device, program, layers_of_chain(program, layers.first, layers.end),
                       move_chunk, &(Filling){stage, weights, seed}, progress, error);
}
