#include "runtime/checkpoint/contents.h"

#include <string.h>

#include "base/memory.h"

static bool view_fits(const Tensor *tensor, uint64_t available_elements) {
    int64_t elements = 1, last = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t size = tensor->shape[axis], stride = tensor->strides[axis], reach;
        if (size < 0 || stride < 0 || __builtin_mul_overflow(elements, size, &elements) ||
            __builtin_mul_overflow(size - 1, stride, &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    }
    return elements == 0 || (uint64_t)last < available_elements;
}

bool contents_add(Contents *contents, const Tensor *tensor, uint64_t available_elements,
                  Error *error) {
    if (contents->count == MAX_TENSORS)
        return error_set(error, STATUS_INVALID, "more than %d tensors", MAX_TENSORS);
    if (strnlen(tensor->name, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
        return error_set(error, STATUS_INVALID, "its name is over %d bytes", MAX_NAME_BYTES);
    if (!view_fits(tensor, available_elements))
        return error_set(error, STATUS_INVALID, "its shape does not fit its stored data");
    if (!memory_reserve(&contents->tensors, &contents->capacity, contents->count + 1,
                        sizeof *tensor, error))
        return false;
    Tensor *copy = &contents->tensors[contents->count];
    *copy = *tensor;
    copy->name = memory_printf(error, "%s", tensor->name);
    if (!copy->name)
        return false;
    contents->count++;
    return true;
}

void contents_free(Contents *contents) {
    for (size_t i = 0; i < contents->count; i++)
        free((char *)contents->tensors[i].name);
    free(contents->tensors);
}
