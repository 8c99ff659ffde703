/* Matches a program's weights to the tensors of a checkpoint and of its adapter. */
#include "runtime/execute/weight_binding.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/execute/weight_parts.h"

static const Tensor *find_named(const WeightSource *source, const char *name) {
    char prefixed[2 * WEIGHT_NAME_BYTES];
    snprintf(prefixed, sizeof prefixed, "%s%s",
             source->program->description.family->optional_prefix, name);
    const Tensor *tensor = checkpoint_find(source->checkpoint, prefixed);
    return tensor ? tensor : checkpoint_find(source->checkpoint, name);
}

/* A tied weight's own name comes first: where the copies differ, Transformers keeps them apart. */
static const Tensor *find_part(const WeightSource *source, const Weight *weight, int part) {
    const Description *model = &source->program->description;
    const Family *family = model->family;
    const Tensor *tensor = find_named(source, weight->parts[part].name);
    for (const char *const *name = family->tied_names; !tensor && weight->tied && *name; name++)
        if (model->tied || !weight_is_of_head(family, *name))
            tensor = find_named(source, *name);
    return tensor;
}

typedef struct {
    char text[TENSOR_MAX_RANK * 24];
} ShapeText;

static ShapeText shape_text(const int64_t *shape, int rank) {
    ShapeText result = {""};
    for (int i = 0, used = 0; i < rank; i++)
        used += snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64, i ? ", " : "",
                         shape[i]);
    return result;
}

static bool check_shape(const Description *model, const Weight *weight, int part,
                        const Tensor *tensor, Error *error) {
    int64_t outputs = weight->parts[part].outputs, shape[2] = {outputs, weight->inputs};
    int rank = 2;
    if (weight->kind == WEIGHT_DISTANCES) {
        shape[0] = model->distance_buckets;
        shape[1] = outputs;
    } else if (weight->kind != WEIGHT_MATRIX && tensor->rank != 2) {
        rank = 1;
    } else if (weight->kind != WEIGHT_MATRIX || weight->transposed) {
        shape[0] = weight->inputs;
        shape[1] = outputs;
    }
    if (tensor->rank != rank || memcmp(tensor->shape, shape, rank * sizeof *shape) != 0)
        return error_set(error, STATUS_INVALID,
                         "%s has the shape [%s], but config.json implies [%s]", tensor->name,
                         shape_text(tensor->shape, tensor->rank).text,
                         shape_text(shape, rank).text);
    return tensor->type != STORED_OTHER ||
           error_set(error, STATUS_INVALID,
                     "%s is not stored as f32, f16, bf16 or f64; quantised checkpoints are not "
                     "supported",
                     tensor->name);
}

static bool is_expected_extra(const Family *family, const char *name) {
    size_t prefix_bytes = strlen(family->optional_prefix);
    name += strncmp(name, family->optional_prefix, prefix_bytes) == 0 ? prefix_bytes : 0;
    for (const char *const *pattern = family->ignored; *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    for (const char *const *tied = family->tied_names; *tied; tied++)
        if (strcmp(*tied, name) == 0)
            return true;
    return false;
}

static bool bind_tensors(WeightSource *source, Error *error) {
    const Program *program = source->program;
    const Tensor *tensors = checkpoint_tensors(source->checkpoint);
    size_t count = checkpoint_count(source->checkpoint);
    AUTO_FREE bool *used = memory_alloc(count, sizeof *used, error);
    if (!used)
        return false;
    for (size_t w = 0; w < program->weight_count; w++) {
        const Weight *weight = &program->weights[w];
        for (int part = 0; part < weight->part_count; part++) {
            const Tensor *tensor = source->parts[w][part].tensor = find_part(source, weight, part);
            if (!tensor && weight->optional)
                continue;
            if (!tensor)
                return error_set(error, STATUS_INVALID,
                                 "the checkpoint lacks %s, which config.json calls for",
                                 weight->parts[part].name);
            if (!check_shape(&program->description, weight, part, tensor, error))
                return false;
            used[tensor - tensors] = true;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!used[i] && !is_expected_extra(program->description.family, tensors[i].name))
            return error_set(error, STATUS_INVALID,
                             "the checkpoint holds %s, which config.json does not explain",
                             tensors[i].name);
    return true;
}

static bool is_looked_up(const Program *program, const Weight *weight) {
    const Family *family = program->description.family;
    const char *name = weight->parts->name;
    return !weight_is_of_head(family, name) &&
           (weight->layer == HOST_LAYER || weight->layer == program->layer_count - 1);
}

static bool bind_adapter(WeightSource *source, Error *error) {
    const Program *program = source->program;
    size_t count;
    const AdaptedModule *modules = adapter_modules(source->adapter, &count);
    AUTO_FREE bool *used = memory_alloc(count, sizeof *used, error);
    if (!used)
        return false;
    for (size_t w = 0; w < program->weight_count; w++) {
        const Weight *weight = &program->weights[w];
        if (weight->kind != WEIGHT_MATRIX || is_looked_up(program, weight))
            continue;
        for (int part = 0; part < weight->part_count; part++) {
            BoundPart *bound = &source->parts[w][part];
            FullName name = weight_full_name(program->description.family, weight->parts[part].name);
            if (!(bound->adapted = adapter_find(source->adapter, name.text)))
                continue;
            if (!adapter_check_base(source->adapter, bound->adapted, source->checkpoint,
                                    bound->tensor, weight->transposed, error))
                return false;
            used[bound->adapted - modules] = true;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!used[i])
            return error_set(error, STATUS_INVALID,
                             "the adapter holds %s, but its base has no such linear layer",
                             modules[i].down->name);
    return true;
}

WeightSource *weight_source_create(const Program *program, const Checkpoint *checkpoint,
                                   Error *error) {
    WeightSource *source =
        memory_alloc(1, sizeof *source + program->weight_count * sizeof source->parts[0], error);
    if (!source)
        return NULL;
    source->program = program;
    source->checkpoint = checkpoint;
    source->adapter = checkpoint ? checkpoint_adapter(checkpoint) : NULL;
    if (!checkpoint ||
        (bind_tensors(source, error) && (!source->adapter || bind_adapter(source, error))))
        return source;
    free(source);
    return NULL;
}

void weight_source_destroy(WeightSource *source) {
    free(source);
}
