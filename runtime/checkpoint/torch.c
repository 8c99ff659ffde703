/* The two containers of torch.save: a zip since PyTorch 1.6, and a run of pickles before it. */
#include <stdio.h>
#include <string.h>

#include "runtime/checkpoint/state_dict.h"
#include "runtime/checkpoint/zip.h"

static const char ZIP_MAGIC[] = "PK\3\4";
/* Two pickles: torch's magic number, and format version 1001. */
static const char LEGACY_MAGIC[] = "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."
                                   "\x80\2M\xe9\3.";

static bool add_view(const View *view, const Extents *storages, const char *prefix,
                     Contents *contents, Error *error) {
    char name[2 * MAX_NAME_BYTES];
    snprintf(name, sizeof name, "%s%s", prefix, view->storage_key);
    Extent storage;
    if (!extents_get(storages, name, &storage) || storage.size_bytes < view->storage_bytes)
        return error_set(error, STATUS_INVALID, "its storage %.200s is missing or too small", name);
    Tensor tensor = view->tensor;
    uint64_t available = (view->storage_bytes - tensor.offset_bytes) / view->element_bytes;
    tensor.offset_bytes += storage.offset_bytes;
    if (!contents_add(contents, &tensor, available, error))
        return false;
    /* Strides that repeat values could make a matrix of any size from a few bytes. */
    uint64_t elements = tensor.type != STORED_OTHER;
    for (int axis = 0; axis < tensor.rank; axis++)
        elements *= tensor.shape[axis];
    return elements <= view->storage_bytes / view->element_bytes ||
           error_set(error, STATUS_INVALID,
                     "has more values than its storage; save it .contiguous()");
}

static bool add_views(const StateDict *dict, const Extents *storages, const char *prefix,
                      Contents *contents, Error *error) {
    for (size_t i = 0; i < dict->count; i++)
        if (!add_view(&dict->views[i], storages, prefix, contents, error))
            return error_wrap(error, "tensor %.200s", dict->views[i].tensor.name);
    return true;
}

static bool read_zip(const WeightFile *file, StateDict *dict, Extents *entries, Error *error) {
    Extent entry;
    if (!zip_list(file, entries, error))
        return false;
    if (extents_get(entries, "byteorder", &entry) && entry.size_bytes != strlen("little"))
        return error_set(error, STATUS_INVALID, "only little-endian files are supported");
    if (!extents_get(entries, "data.pkl", &entry))
        return error_set(error, STATUS_INVALID, "not a PyTorch file: the zip has no data.pkl");
    return state_dict_read(dict, file, entry.offset_bytes, error);
}

/* Storages follow each other in the order of `keys`, each after its count of elements. Only the
 * views know an element's size. */
static bool place_storages(const WeightFile *file, const Pickle *keys, const Extents *sizes,
                           Extents *storages, Error *error) {
    uint64_t offset_bytes = keys->end_bytes;
    for (size_t i = 0; i < keys->root->items.count; i++) {
        const PickleValue *key = pickle_item(keys->root, i, PICKLE_STRING);
        Extent storage;
        if (!key || !extents_get(sizes, key->text, &storage))
            return error_set(error, STATUS_INVALID, "storage number %zu belongs to no tensor", i);
        storage.offset_bytes = offset_bytes + sizeof(int64_t);
        if (!extents_put(storages, file, key->text, storage, error))
            return false;
        offset_bytes = storage.offset_bytes + storage.size_bytes;
    }
    if (offset_bytes != file->size_bytes)
        return error_set(error, STATUS_INVALID, "the storages' sizes do not add up to the file's");
    return true;
}

static bool read_legacy(const WeightFile *file, StateDict *dict, Extents *storages, Error *error) {
    Pickle system = {0}, keys = {0};
    Extents sizes = {0};
    bool ok = pickle_read(&system, file, sizeof LEGACY_MAGIC - 1, state_dict_allows, error) &&
              state_dict_read(dict, file, system.end_bytes, error) &&
              pickle_read(&keys, file, dict->pickle.end_bytes, state_dict_allows, error);
    for (size_t i = 0; ok && i < dict->count; i++) {
        const View *view = &dict->views[i];
        ok = extents_put(&sizes, file, view->storage_key, (Extent){0, view->storage_bytes}, error);
    }
    ok = ok && place_storages(file, &keys, &sizes, storages, error);
    extents_free(&sizes);
    pickle_free(&keys);
    pickle_free(&system);
    return ok;
}

bool torch_list(const WeightFile *file, Contents *contents, Error *error) {
    StateDict dict = {0};
    Extents extents = {0};
    bool ok;
    if (weight_file_starts_with(file, ZIP_MAGIC, sizeof ZIP_MAGIC - 1))
        ok = read_zip(file, &dict, &extents, error) &&
             add_views(&dict, &extents, "data/", contents, error);
    else if (weight_file_starts_with(file, LEGACY_MAGIC, sizeof LEGACY_MAGIC - 1))
        ok = read_legacy(file, &dict, &extents, error) &&
             add_views(&dict, &extents, "", contents, error);
    else
        ok = error_set(error, STATUS_INVALID, "not a PyTorch file: torch.save did not write it");
    extents_free(&extents);
    state_dict_free(&dict);
    return ok;
}
