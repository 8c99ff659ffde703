/* The safetensors files of a result. */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "runtime/checkpoint/tensor_writer.h"
#include "runtime/execute/weight_parts.h"
#include "runtime/train/named.h"
#include "runtime/train/result.h"

#define SHARD_BYTES ((size_t)5000000000)
#define INDEX_FILE "model.safetensors.index.json"

/* What the result holds of one weight. */
typedef struct {
    int weight, count;
    NamedTensor tensors[MAX_PARTS];
    bool doubled; /* its one part goes to both of two tensors */
    size_t bytes;
    const Saving *saving;
    TensorWriter *writer;
} Export;

static Export export_of(const Trainee *trainee, int index) {
    const Program *program = trainee->program;
    const Family *family = program->description.family;
    const Weight *weight = &program->weights[index];
    bool whole_model = !trainee->method.adapter_rank;
    Export export = {.weight = index};
    export.count = named_tensors(trainee, index, export.tensors);
    if (whole_model && weight->optional) {
        export.tensors[export.count++] = (NamedTensor){"", 2, {1, weight->outputs}};
        snprintf(export.tensors->name, sizeof export.tensors->name, "%s", weight->parts->name);
    }
    /* Transformers wants a shared table even where the stacks do not share it. */
    export.doubled = whole_model && program->description.encoder.layers &&
                     !trainee->method.ties.stacks &&
                     index == program->passes[PASS_DECODE].embedding;
    if (export.doubled) {
        NamedTensor *shared = &export.tensors[export.count++];
        *shared = export.tensors[0];
        snprintf(shared->name, sizeof shared->name, "%s",
                 weight_full_name(family, *family->tied_names).text);
    }
    for (int i = 0; i < export.count; i++)
        export.bytes += named_values(&export.tensors[i]) * sizeof(float);
    return export;
}

size_t result_weight_bytes(const Trainee *trainee) {
    size_t bytes = 0;
    for (int i = 0; i < (int)trainee->program->weight_count; i++) {
        Export export = export_of(trainee, i);
        bytes += export.bytes + export.count * 2 * sizeof(NamedTensor); /* for tables of contents */
    }
    return bytes;
}

static bool put_values(void *context, int part, size_t first, size_t count, float *values,
                       Error *error) {
    const Export *export = context;
    for (int i = part; i <= part + export->doubled; i++)
        if (!tensor_writer_put(export->writer, export->tensors[i].name, first * sizeof *values,
                               values, count * sizeof *values, error))
            return false;
    return true;
}

/* A bucket that no distance falls into is not trained, and stays as the model had it. */
static bool put_buckets(void *context, int part, size_t first, size_t count, float *trained,
                        Error *error) {
    const Export *export = context;
    const Program *program = export->saving->trainee->program;
    const Weight *weight = &program->weights[export->weight];
    AUTO_FREE float *table = memory_alloc(weight->outputs, sizeof *table, error);
    if (!table)
        return false;
    weight_move_distances(&program->description, weight, FROM_BUCKETS, trained, table);
    if (!weight_source_read_buckets(export->saving->weights, export->weight, trained, error))
        return false;
    weight_move_distances(&program->description, weight, TO_BUCKETS, trained, table);
    return put_values(context, part, first, count, trained, error);
}

static bool put_weight(Export *export, Error *error) {
    const Saving *saving = export->saving;
    const Weight *weight = &saving->trainee->program->weights[export->weight];
    NamedVisitor visitor = {weight->kind == WEIGHT_DISTANCES ? put_buckets : put_values, export};
    if (trainee_trains(saving->trainee, export->weight))
        return named_read(saving->trainer, saving->trainee, export->weight, SLOT_VALUE, &visitor,
                          error);
    AUTO_FREE float *values = memory_alloc(weight->outputs, sizeof *values, error);
    return values &&
           weight_source_read(saving->weights, export->weight, 0, weight->outputs, values, error) &&
           put_values(export, 0, 0, weight->outputs, values, error);
}

/* The weight after the last of a file that begins with `first`. */
static int shard_end(const Saving *saving, int first) {
    const Trainee *trainee = saving->trainee;
    size_t most = trainee->method.adapter_rank ? SIZE_MAX : saving->shard_bytes ?: SHARD_BYTES;
    size_t bytes = 0;
    int end = first;
    for (; end < (int)trainee->program->weight_count; end++) {
        size_t more = export_of(trainee, end).bytes;
        if (bytes && more && bytes + more > most)
            break;
        bytes += more;
    }
    return end;
}

static bool write_shard(const Saving *saving, int first, const char *name, json_t *map,
                        TensorWriter *writer, Error *error) {
    int end = shard_end(saving, first);
    for (int i = first; i < end; i++) {
        Export export = export_of(saving->trainee, i);
        for (NamedTensor *tensor = export.tensors; tensor < export.tensors + export.count; tensor++)
            if (json_object_set_new(map, tensor->name, json_string(name)) != 0 ||
                !tensor_writer_declare_f32(writer, tensor->name, tensor->rank, tensor->shape,
                                           error))
                return memory_exhausted(error);
    }
    const char *path = run_folder_stage(saving->folder, name, error);
    if (!path || !tensor_writer_open(writer, path, error))
        return false;
    for (int i = first; i < end; i++) {
        Export export = export_of(saving->trainee, i);
        export.saving = saving;
        export.writer = writer;
        if (export.count && !put_weight(&export, error))
            return false;
    }
    return tensor_writer_finish(writer, error);
}

/* New shards never take the names of those in use, so replacing the index swaps all at once. */
static const char *shard_stem(const RunFolder *folder, Error *error) {
    json_auto_t *index = NULL;
    if (!run_folder_read_json(folder, INDEX_FILE, &index, error))
        return NULL;
    void *entry = json_object_iter(json_object_get(index, "weight_map"));
    const char *used = json_string_value(json_object_iter_value(entry));
    return used && strncmp(used, "model-0", strlen("model-0")) == 0 ? "model-b" : "model";
}

bool result_stage_weights(const Saving *saving, Error *error) {
    int count = (int)saving->trainee->program->weight_count, shards = 0;
    for (int first = 0; first < count; first = shard_end(saving, first))
        shards++;
    const char *stem = saving->trainee->method.adapter_rank ? "adapter_model"
                       : shards > 1                         ? shard_stem(saving->folder, error)
                                                            : "model";
    if (!stem)
        return false;
    json_auto_t *map = json_object();
    json_int_t total_bytes = 0;
    for (int first = 0, number = 1; first < count; first = shard_end(saving, first), number++) {
        char name[64];
        if (shards > 1)
            snprintf(name, sizeof name, "%s-%05d-of-%05d.safetensors", stem, number, shards);
        else
            snprintf(name, sizeof name, "%s.safetensors", stem);
        TensorWriter writer = {0};
        bool ok = write_shard(saving, first, name, map, &writer, error);
        total_bytes += (json_int_t)writer.data_bytes;
        tensor_writer_release(&writer);
        if (!ok)
            return false;
    }
    json_auto_t *index =
        json_pack("{s:{s:I}, s:O}", "metadata", "total_size", total_bytes, "weight_map", map);
    return shards == 1 || result_stage_json(saving->folder, INDEX_FILE, index, error);
}
