/* Finds a model's weight files and joins their tables of contents. */
#include "runtime/checkpoint/checkpoint.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "runtime/checkpoint/adapter.h"
#include "runtime/checkpoint/contents.h"

enum { MAX_SHARDS = 512 };

typedef struct {
    const char *file;
    bool is_index;
    bool (*list)(const WeightFile *file, Contents *contents, Error *error);
} Layout;

/* In the order that Transformers tries them. */
static const Layout LAYOUTS[] = {
    {"model.safetensors", false, safetensors_list},
    {"model.safetensors.index.json", true, safetensors_list},
    {"pytorch_model.bin", false, torch_list},
    {"pytorch_model.bin.index.json", true, torch_list},
    {0},
};

static const Layout ADAPTER_LAYOUTS[] = {
    {"adapter_model.safetensors", false, safetensors_list},
    {"adapter_model.bin", false, torch_list},
    {0},
};

static bool add_file(Checkpoint *checkpoint, const Layout *layout, const char *path, Error *error) {
    if (!memory_reserve(&checkpoint->files, &checkpoint->file_capacity, checkpoint->file_count + 1,
                        sizeof *checkpoint->files, error))
        return false;
    char *owned_path = memory_printf(error, "%s", path);
    if (!owned_path)
        return false;
    int number = (int)checkpoint->file_count++;
    WeightFile *file = &checkpoint->files[number];
    Contents *contents = &checkpoint->contents;
    size_t first = contents->count;
    if (!weight_file_open(file, owned_path, error) || !layout->list(file, contents, error))
        return error_wrap(error, "%s", path);
    if (contents->count == first)
        return error_set(error, STATUS_INVALID, "%s: holds no tensors", path);
    for (size_t i = first; i < contents->count; i++)
        contents->tensors[i].file = number;
    return true;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const Tensor *)left)->name, ((const Tensor *)right)->name);
}

static bool sort_tensors(Checkpoint *checkpoint, Error *error) {
    Tensor *tensors = checkpoint->contents.tensors;
    qsort(tensors, checkpoint->contents.count, sizeof *tensors, compare_names);
    for (size_t i = 1; i < checkpoint->contents.count; i++)
        if (compare_names(&tensors[i - 1], &tensors[i]) == 0)
            return error_set(error, STATUS_INVALID, "%s: tensor %s is also in %s",
                             checkpoint->files[tensors[i].file].path, tensors[i].name,
                             checkpoint->files[tensors[i - 1].file].path);
    return true;
}

/* The distinct file names of a weight_map, as the keys of an object. */
static json_t *list_shards(json_t *map, Error *error) {
    json_auto_t *shards = memory_checked(json_object(), error);
    const char *name;
    json_t *value;
    if (!shards)
        return NULL;
    json_object_foreach (map, name, value) {
        const char *shard = json_string_value(value) ?: "";
        if (!repository_is_file_name(shard)) {
            error_format(error, STATUS_INVALID, "shard \"%.200s\" must be a plain file name",
                         shard);
            return NULL;
        }
        if (json_object_set_new(shards, shard, json_null()) != 0)
            return memory_checked(NULL, error);
    }
    return json_incref(shards);
}

static bool add_shard(Checkpoint *checkpoint, Repository *repository, const Layout *layout,
                      const char *index_path, const char *shard, Error *error) {
    AUTO_FREE char *path = NULL;
    if (!repository_find(repository, shard, &path, error))
        return false;
    if (!path)
        return error_set(error, STATUS_INVALID, "%s lists %s, which is missing%s", index_path,
                         shard, repository_absence_note(repository));
    return add_file(checkpoint, layout, path, error);
}

static bool add_shards(Checkpoint *checkpoint, Repository *repository, const Layout *layout,
                       const char *index_path, Error *error) {
    json_auto_t *index = json_read_object(index_path, error);
    if (!index)
        return false;
    json_t *map = json_object_get(index, "weight_map"), *shard;
    if (json_object_size(map) == 0)
        return error_set(error, STATUS_INVALID, "%s: weight_map is missing or empty", index_path);
    json_auto_t *shards = list_shards(map, error);
    if (!shards)
        return error_wrap(error, "%s", index_path);
    if (json_object_size(shards) > MAX_SHARDS)
        return error_set(error, STATUS_INVALID, "%s lists %zu shards, and the limit is %d",
                         index_path, json_object_size(shards), MAX_SHARDS);
    const char *name;
    json_object_foreach (shards, name, shard) {
        if (!add_shard(checkpoint, repository, layout, index_path, name, error))
            return false;
    }
    if (!sort_tensors(checkpoint, error))
        return false;
    json_object_foreach (map, name, shard) {
        if (!checkpoint_find(checkpoint, name))
            return error_set(error, STATUS_INVALID, "%s: %s lacks the listed tensor %.200s",
                             index_path, json_string_value(shard), name);
    }
    return true;
}

static bool add_files(Checkpoint *checkpoint, Repository *repository, const Layout *layouts,
                      Error *error) {
    for (const Layout *layout = layouts; layout->file; layout++) {
        AUTO_FREE char *path = NULL;
        if (!repository_find(repository, layout->file, &path, error))
            return false;
        if (path && layout->is_index)
            return add_shards(checkpoint, repository, layout, path, error);
        if (path)
            return add_file(checkpoint, layout, path, error) && sort_tensors(checkpoint, error);
    }
    return error_set(error, STATUS_INVALID, "%s has no weights: no %s%s",
                     repository_name(repository),
                     layouts == LAYOUTS ? "model.safetensors, pytorch_model.bin or index of shards"
                                        : "adapter_model.safetensors or adapter_model.bin",
                     repository_absence_note(repository));
}

static bool add_adapter(Checkpoint *checkpoint, Repository *repository, Error *error) {
    const json_t *config = repository_adapter_config(repository);
    if (!config)
        return true;
    Checkpoint *tensors = memory_alloc(1, sizeof *tensors, error);
    if (!(checkpoint->adapter_tensors = tensors) ||
        !add_files(tensors, repository, ADAPTER_LAYOUTS, error))
        return false;
    checkpoint->adapter = adapter_create(tensors, config, error);
    return checkpoint->adapter || error_wrap(error, "%s", tensors->files->path);
}

Checkpoint *checkpoint_open(Repository *repository, Error *error) {
    Checkpoint *checkpoint = memory_alloc(1, sizeof *checkpoint, error);
    /* The adapter is first, so that it can be refused before its base is downloaded. */
    if (checkpoint && add_adapter(checkpoint, repository, error) &&
        add_files(checkpoint, repository_base(repository), LAYOUTS, error))
        return checkpoint;
    checkpoint_close(checkpoint);
    return NULL;
}

Checkpoint *checkpoint_open_safetensors(const char *path, Error *error) {
    Checkpoint *checkpoint = memory_alloc(1, sizeof *checkpoint, error);
    if (checkpoint && add_file(checkpoint, &(Layout){.list = safetensors_list}, path, error) &&
        sort_tensors(checkpoint, error))
        return checkpoint;
    checkpoint_close(checkpoint);
    return NULL;
}

void checkpoint_close(Checkpoint *checkpoint) {
    while (checkpoint) {
        Checkpoint *adapter_tensors = checkpoint->adapter_tensors;
        adapter_destroy(checkpoint->adapter);
        for (size_t i = 0; i < checkpoint->file_count; i++)
            weight_file_close(&checkpoint->files[i]);
        free(checkpoint->files);
        contents_free(&checkpoint->contents);
        free(checkpoint);
        checkpoint = adapter_tensors;
    }
}

const Adapter *checkpoint_adapter(const Checkpoint *checkpoint) {
    return checkpoint->adapter;
}

const WeightFile *checkpoint_file(const Checkpoint *checkpoint, const Tensor *tensor) {
    return &checkpoint->files[tensor->file];
}

size_t checkpoint_count(const Checkpoint *checkpoint) {
    return checkpoint->contents.count;
}

const Tensor *checkpoint_tensors(const Checkpoint *checkpoint) {
    return checkpoint->contents.tensors;
}

const Tensor *checkpoint_find(const Checkpoint *checkpoint, const char *name) {
    return bsearch(&(Tensor){.name = name}, checkpoint->contents.tensors,
                   checkpoint->contents.count, sizeof(Tensor), compare_names);
}
