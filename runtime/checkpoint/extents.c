#include "runtime/checkpoint/extents.h"

#include "base/memory.h"

/* A JSON object serves as the hash table: jansson seeds it, so crafted names cannot collide. */
bool extents_put(Extents *extents, const WeightFile *file, const char *name, Extent extent,
                 Error *error) {
    if (!weight_file_holds(file, extent.offset_bytes, extent.size_bytes, error))
        return false;
    if (!extents->table)
        extents->table = json_object();
    json_t *pair =
        json_pack("[II]", (json_int_t)extent.offset_bytes, (json_int_t)extent.size_bytes);
    return json_object_set_new_nocheck(extents->table, name, pair) == 0 || memory_exhausted(error);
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
