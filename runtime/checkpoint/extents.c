#include "runtime/checkpoint/extents.h"

#include <string.h>
#include <unzip.h>

#include "runtime/checkpoint/contents.h"

/* A JSON object serves as the hash table: jansson seeds it, so crafted names cannot collide. */
bool extents_put(Extents *extents, const WeightFile *file, const char *name, Extent extent,
                 Error *error) {
    if (!weight_file_holds(file, extent.offset_bytes, extent.size_bytes, error))
        return false;
    if (!extents->table)
        extents->table = json_object();
    json_t *pair =
        json_pack("[II]", (json_int_t)extent.offset_bytes, (json_int_t)extent.size_bytes);
    return json_object_set_new_nocheck(extents->table, name, pair) == 0 ||
           error_set(error, STATUS_FAILED, "out of host memory");
}

bool extents_get(const Extents *extents, const char *name, Extent *extent) {
    const json_t *pair = json_object_get(extents->table, name);
    *extent = (Extent){json_integer_value(json_array_get(pair, 0)),
                       json_integer_value(json_array_get(pair, 1))};
    return pair;
}

void extents_free(Extents *extents) {
    json_decref(extents->table);
}

static bool zip_damaged(Error *error) {
    return error_set(error, STATUS_INVALID, "the zip directory is damaged");
}

static bool put_zip_entry(Extents *extents, const WeightFile *file, unzFile zip, Error *error) {
    char name[2 * MAX_NAME_BYTES] = "";
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(zip, &info, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK)
        return zip_damaged(error);
    bool encrypted = info.flag & 1;
    if (info.compression_method != 0 || encrypted)
        return error_set(error, STATUS_INVALID,
                         "zip entry %.200s is compressed or encrypted; torch.save does neither",
                         name);
    if (unzOpenCurrentFile(zip) != UNZ_OK)
        return zip_damaged(error);
    Extent extent = {unzGetCurrentFileZStreamPos64(zip), info.uncompressed_size};
    /* All that closing can report is the checksum of data, and none has been read. */
    (void)unzCloseCurrentFile(zip);
    const char *slash = strchr(name, '/');
    return extents_put(extents, file, slash ? slash + 1 : name, extent, error);
}

static bool put_zip_entries(Extents *extents, const WeightFile *file, unzFile zip, Error *error) {
    unz_global_info64 info;
    if (unzGetGlobalInfo64(zip, &info) != UNZ_OK)
        return zip_damaged(error);
    if (info.number_entry > MAX_TENSORS)
        return error_set(error, STATUS_INVALID, "the zip has over %d entries", MAX_TENSORS);
    for (uint64_t i = 0; i < info.number_entry; i++) {
        if ((i == 0 ? unzGoToFirstFile(zip) : unzGoToNextFile(zip)) != UNZ_OK)
            return zip_damaged(error);
        if (!put_zip_entry(extents, file, zip, error))
            return false;
    }
    return true;
}

bool extents_put_zip(Extents *extents, const WeightFile *file, Error *error) {
    unzFile zip = unzOpen64(file->path);
    if (!zip)
        return error_set(error, STATUS_INVALID,
                         "the file is cut short or damaged: it does not end in a zip directory");
    bool ok = put_zip_entries(extents, file, zip, error);
    unzClose(zip);
    return ok;
}
