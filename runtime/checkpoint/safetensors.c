/* A safetensors file: the length of a JSON header, the header, then the data. */
#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "runtime/checkpoint/contents.h"
#include "runtime/checkpoint/convert.h"

static StoredType type_named(const char *dtype) {
    static const char *const NAMES[] = {
        [STORED_F32] = "F32", [STORED_F16] = "F16", [STORED_BF16] = "BF16", [STORED_F64] = "F64"};
    for (size_t type = 0; type < COUNT_OF(NAMES); type++)
        if (strcmp(dtype, NAMES[type]) == 0)
            return (StoredType)type;
    return STORED_OTHER;
}

static bool parse_shape(const json_t *shape, Tensor *tensor, int64_t *elements) {
    if (!json_is_array(shape) || json_array_size(shape) > TENSOR_MAX_RANK)
        return false;
    tensor->rank = (int)json_array_size(shape);
    *elements = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        const json_t *size = json_array_get(shape, axis);
        tensor->shape[axis] = json_integer_value(size);
        tensor->strides[axis] = *elements;
        if (!json_is_integer(size) || tensor->shape[axis] < 0 ||
            __builtin_mul_overflow(*elements, tensor->shape[axis], elements))
            return false;
    }
    return true;
}

static bool parse_entry(json_t *entry, Tensor *tensor, int64_t *elements, uint64_t *size_bytes,
                        Error *error) {
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    json_t *offsets = json_object_get(entry, "data_offsets");
    json_int_t begin, end;
    if (!dtype || !shape || json_unpack(offsets, "[II!]", &begin, &end) != 0 || begin < 0 ||
        end < begin)
        return error_set(error, STATUS_INVALID, "needs a dtype, a shape and rising data_offsets");
    if (!parse_shape(shape, tensor, elements))
        return error_set(error, STATUS_INVALID,
                         "its shape must be at most %d sizes, with a product under 2^63",
                         TENSOR_MAX_RANK);
    tensor->type = type_named(dtype);
    tensor->offset_bytes += begin;
    *size_bytes = end - begin;
    uint64_t needed_bytes = *size_bytes;
    if (tensor->type != STORED_OTHER &&
        (__builtin_mul_overflow(*elements, stored_type_bytes(tensor->type), &needed_bytes) ||
         needed_bytes != *size_bytes))
        return error_set(error, STATUS_INVALID, "its shape does not match its %" PRIu64 " bytes",
                         *size_bytes);
    return true;
}

static bool list_entries(const WeightFile *file, json_t *header, uint64_t data_offset_bytes,
                         Contents *contents, Error *error) {
    uint64_t unclaimed_bytes = file->size_bytes - data_offset_bytes;
    const char *name;
    json_t *entry;
    json_object_foreach (header, name, entry) {
        if (strcmp(name, "__metadata__") == 0)
            continue;
        Tensor tensor = {.name = name, .offset_bytes = data_offset_bytes};
        int64_t elements;
        uint64_t size_bytes;
        if (!parse_entry(entry, &tensor, &elements, &size_bytes, error) ||
            !weight_file_holds(file, tensor.offset_bytes, size_bytes, error) ||
            !contents_add(contents, &tensor, elements, error))
            return error_wrap(error, "tensor %.200s", name);
        unclaimed_bytes -= size_bytes;
    }
    if (unclaimed_bytes != 0)
        return error_set(error, STATUS_INVALID, "the tensors' sizes do not add up to the file's");
    return true;
}

bool safetensors_list(const WeightFile *file, Contents *contents, Error *error) {
    uint64_t header_bytes;
    if (!weight_file_read(file, 0, sizeof header_bytes, &header_bytes, error))
        return false;
    if (header_bytes == 0 || header_bytes > MAX_TABLE_BYTES)
        return error_set(error, STATUS_INVALID,
                         "not a safetensors file: its header must be 1 to %d bytes, not %" PRIu64,
                         MAX_TABLE_BYTES, header_bytes);
    AUTO_FREE char *text = memory_alloc(header_bytes, 1, error);
    if (!text || !weight_file_read(file, sizeof header_bytes, header_bytes, text, error))
        return false;
    json_auto_t *header = json_parse(text, header_bytes, JSON_REJECT_DUPLICATES, error);
    if (!header)
        return error_wrap(error, "the safetensors header");
    if (!json_is_object(header))
        return error_set(error, STATUS_INVALID, "the safetensors header is not a JSON object");
    return list_entries(file, header, sizeof header_bytes + header_bytes, contents, error);
}
