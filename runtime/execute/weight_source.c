/* Reads or generates the values of weights, as the ops take them. */
#include "runtime/execute/weight_source.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/execute/weight_binding.h"
#include "runtime/execute/weight_parts.h"
#include "runtime/model/positions.h"

/* Scaled so that activations stay near 1, well inside the range of f16. */
static void generate(const Weight *weight, int index, int first, int count, float *values) {
    float centre = weight->kind == WEIGHT_GAIN ? 1 : 0;
    float spread = weight->kind == WEIGHT_MATRIX ? 3 / sqrtf((float)weight->inputs) : 0.1f;
    uint64_t seed = random_bits(0, index), start = (uint64_t)first * weight->inputs;
    for (size_t i = 0; i < (size_t)count * weight->inputs; i++)
        values[i] = centre + spread * (random_unit(seed, start + i) - 0.5f);
}

/* `count` outputs that follow each other in one part. A vector's part is read whole. */
static bool read_run(const WeightSource *source, int index, PartOutput first, int count,
                     float *values, Error *error) {
    const Weight *weight = &source->program->weights[index];
    if (!checkpoint_read_rows(source->checkpoint, source->parts[index][first.part].tensor,
                              weight->transposed, first.output,
                              weight->kind == WEIGHT_MATRIX ? count : 1, values, error))
        return false;
    float scale = weight->parts[first.part].scale;
    for (size_t i = 0; scale != 1 && i < (size_t)count * weight->inputs; i++)
        values[i] *= scale;
    return true;
}

static bool merge_adapter(const WeightSource *source, int index, int first, int end, float *values,
                          Error *error) {
    const Weight *weight = &source->program->weights[index];
    AUTO_FREE AdaptedRow *rows = memory_alloc(end - first, sizeof *rows, error);
    if (!rows)
        return false;
    for (int part = 0; part < weight->part_count; part++) {
        const AdaptedModule *module = source->parts[index][part].adapted;
        int count = 0;
        for (int at = first; module && at < end; at++) {
            PartOutput place = weight_locate(weight, at);
            if (place.part == part)
                rows[count++] =
                    (AdaptedRow){place.output, values + (size_t)(at - first) * weight->inputs};
        }
        if (count &&
            !adapter_merge(source->adapter, module, weight->parts[part].scale, rows, count, error))
            return false;
    }
    return true;
}

static bool read_matrix(const WeightSource *source, int index, int first, int end, float *values,
                        Error *error) {
    const Weight *weight = &source->program->weights[index];
    for (int at = first, rows; at < end; at += rows) {
        PartOutput place = weight_locate(weight, at);
        rows = MIN(at < weight->paired_outputs ? 1 : end - at,
                   weight->parts[place.part].outputs - place.output);
        if (!read_run(source, index, place, rows, values + (size_t)(at - first) * weight->inputs,
                      error))
            return false;
    }
    for (int part = 0; part < weight->part_count; part++)
        if (source->parts[index][part].adapted)
            return merge_adapter(source, index, first, end, values, error);
    return true;
}

static bool read_vector(const WeightSource *source, int index, float *values, Error *error) {
    const Weight *weight = &source->program->weights[index];
    AUTO_FREE float *stacked = memory_alloc(weight->outputs, sizeof *stacked, error);
    float *parts[MAX_PARTS] = {0}, *next = stacked;
    if (!stacked)
        return false;
    for (int part = 0; part < weight->part_count; next += weight->parts[part++].outputs) {
        parts[part] = next;
        if (!read_run(source, index, (PartOutput){part, 0}, weight->parts[part].outputs, next,
                      error))
            return false;
    }
    for (int at = 0; at < weight->outputs; at++) {
        PartOutput place = weight_locate(weight, at);
        values[at] = parts[place.part][place.output];
    }
    return true;
}

bool weight_source_read_buckets(const WeightSource *source, int index, float *buckets,
                                Error *error) {
    return !source->checkpoint ||
           checkpoint_read_rows(source->checkpoint, source->parts[index][0].tensor, false, 0,
                                source->program->description.distance_buckets, buckets, error);
}

static bool read_distances(const WeightSource *source, int index, float *values, Error *error) {
    const Description *model = &source->program->description;
    const Weight *weight = &source->program->weights[index];
    AUTO_FREE float *buckets =
        memory_alloc(model->distance_buckets, weight->parts->outputs * sizeof(float), error);
    if (!buckets || !weight_source_read_buckets(source, index, buckets, error))
        return false;
    weight_move_distances(model, weight, FROM_BUCKETS, buckets, values);
    return true;
}

bool weight_source_read(const WeightSource *source, int index, int first, int count, float *values,
                        Error *error) {
    const Weight *weight = &source->program->weights[index];
    if (weight->kind == WEIGHT_FREQUENCIES) {
        positions_fill_frequencies(&source->program->description, values);
        return true;
    }
    size_t inputs = weight->inputs;
    bool absent = source->checkpoint && !source->parts[index][0].tensor;
    int end = absent ? first : MAX(MIN(first + count, weight->outputs), first);
    memset(values + (end - first) * inputs, 0, (first + count - end) * inputs * sizeof *values);
    if (!source->checkpoint || absent) {
        generate(weight, index, first, end - first, values);
        return true;
    }
    if (weight->kind == WEIGHT_MATRIX)
        return read_matrix(source, index, first, end, values, error);
    return weight->kind == WEIGHT_DISTANCES ? read_distances(source, index, values, error)
                                            : read_vector(source, index, values, error);
}

static bool share_storage(const Tensor *a, const Tensor *b) {
    return a->file == b->file && a->offset_bytes == b->offset_bytes && a->type == b->type &&
           memcmp(a->strides, b->strides, a->rank * sizeof *a->strides) == 0;
}

bool weight_source_same(const WeightSource *source, int weight_a, int weight_b, bool *same,
                        Error *error) {
    enum { ROWS = 64 };
    *same = true;
    const BoundPart *part_a = source->parts[weight_a], *part_b = source->parts[weight_b];
    if (!source->checkpoint ||
        (share_storage(part_a->tensor, part_b->tensor) && part_a->adapted == part_b->adapted))
        return true;
    const Weight *table = &source->program->weights[weight_a];
    size_t values = (size_t)ROWS * table->inputs;
    AUTO_FREE float *a = memory_alloc(2 * values, sizeof *a, error);
    if (!a)
        return false;
    for (int first = 0; *same && first < table->outputs; first += ROWS) {
        if (!weight_source_read(source, weight_a, first, ROWS, a, error) ||
            !weight_source_read(source, weight_b, first, ROWS, a + values, error))
            return false;
        for (size_t i = 0; i < values; i++)
            *same &= a[i] == a[values + i];
    }
    return true;
}
