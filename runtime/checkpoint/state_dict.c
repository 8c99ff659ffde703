#include "runtime/checkpoint/state_dict.h"

#include <string.h>

#include "base/memory.h"

typedef struct {
    const char *global;
    StoredType type;
    int element_bytes;
} StorageClass;

static const StorageClass STORAGE_CLASSES[] = {
    {"torch.FloatStorage", STORED_F32, 4},     {"torch.HalfStorage", STORED_F16, 2},
    {"torch.BFloat16Storage", STORED_BF16, 2}, {"torch.DoubleStorage", STORED_F64, 8},
    {"torch.LongStorage", STORED_OTHER, 8},    {"torch.IntStorage", STORED_OTHER, 4},
    {"torch.ShortStorage", STORED_OTHER, 2},   {"torch.CharStorage", STORED_OTHER, 1},
    {"torch.ByteStorage", STORED_OTHER, 1},    {"torch.BoolStorage", STORED_OTHER, 1},
};

static const char REBUILD_TENSOR[] = "torch._utils._rebuild_tensor_v2";
static const char REBUILD_PARAMETER[] = "torch._utils._rebuild_parameter";

/* Positions in the arguments of REBUILD_TENSOR, and in a storage's persistent id. */
enum { ARGUMENT_STORAGE, ARGUMENT_OFFSET, ARGUMENT_SHAPE, ARGUMENT_STRIDES, ARGUMENT_FLAGS = 6 };
enum { ID_CLASS = 1, ID_KEY, ID_DEVICE, ID_ELEMENTS, ID_SLICE };

static const StorageClass *storage_class(const char *global) {
    for (size_t i = 0; i < COUNT_OF(STORAGE_CLASSES); i++)
        if (strcmp(global, STORAGE_CLASSES[i].global) == 0)
            return &STORAGE_CLASSES[i];
    return NULL;
}

bool state_dict_allows(const char *global) {
    return storage_class(global) || strcmp(global, REBUILD_TENSOR) == 0 ||
           strcmp(global, REBUILD_PARAMETER) == 0 || strcmp(global, "collections.OrderedDict") == 0;
}

/* NULL unless `call` calls that function. */
static const PickleValue *arguments_of(const PickleValue *call, const char *function) {
    const PickleValue *called = pickle_item(call, 0, PICKLE_GLOBAL);
    return called && strcmp(called->text, function) == 0 ? pickle_item(call, 1, PICKLE_TUPLE)
                                                         : NULL;
}

static bool parse_size(const PickleValue *parent, size_t index, int64_t *size) {
    const PickleValue *value = pickle_item(parent, index, PICKLE_INTEGER);
    *size = value ? value->integer : -1;
    return *size >= 0;
}

static bool parse_storage(const PickleValue *arguments, View *view) {
    const PickleValue *storage = pickle_item(arguments, ARGUMENT_STORAGE, PICKLE_PERSISTENT);
    const PickleValue *id = pickle_item(storage, 0, PICKLE_TUPLE);
    const PickleValue *global = pickle_item(id, ID_CLASS, PICKLE_GLOBAL);
    const PickleValue *key = pickle_item(id, ID_KEY, PICKLE_STRING);
    const StorageClass *class = global ? storage_class(global->text) : NULL;
    int64_t elements, offset;
    if (!class || !key || strnlen(key->text, MAX_NAME_BYTES) == MAX_NAME_BYTES ||
        pickle_item(id, ID_SLICE, PICKLE_TUPLE) || !parse_size(id, ID_ELEMENTS, &elements) ||
        !parse_size(arguments, ARGUMENT_OFFSET, &offset) || offset > elements ||
        elements > INT64_MAX / class->element_bytes)
        return false;
    view->tensor.type = class->type;
    view->tensor.offset_bytes = offset * class->element_bytes;
    view->storage_key = key->text;
    view->storage_bytes = elements * class->element_bytes;
    view->element_bytes = class->element_bytes;
    return true;
}

static bool parse_layout(const PickleValue *arguments, Tensor *tensor) {
    const PickleValue *shape = pickle_item(arguments, ARGUMENT_SHAPE, PICKLE_TUPLE);
    const PickleValue *strides = pickle_item(arguments, ARGUMENT_STRIDES, PICKLE_TUPLE);
    if (!shape || shape->items.count > TENSOR_MAX_RANK)
        return false;
    tensor->rank = (int)shape->items.count;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (!parse_size(shape, axis, &tensor->shape[axis]) ||
            !parse_size(strides, axis, &tensor->strides[axis]))
            return false;
    return true;
}

static bool parse_view(const PickleValue *call, View *view, Error *error) {
    const PickleValue *parameter = arguments_of(call, REBUILD_PARAMETER);
    if (parameter)
        call = pickle_item(parameter, 0, PICKLE_CALL);
    const PickleValue *arguments = arguments_of(call, REBUILD_TENSOR);
    if (!arguments)
        return error_set(error, STATUS_INVALID,
                         "not a tensor; save the model's state_dict() alone");
    if (!parse_storage(arguments, view))
        return error_set(error, STATUS_INVALID, "its storage or offset is not valid");
    if (!parse_layout(arguments, &view->tensor))
        return error_set(error, STATUS_INVALID, "needs a shape and strides of at most %d sizes",
                         TENSOR_MAX_RANK);
    const PickleValue *flags = pickle_item(arguments, ARGUMENT_FLAGS, PICKLE_DICT);
    if (flags && flags->items.count > 0)
        return error_set(error, STATUS_INVALID, "lazily negated tensors are not supported");
    return true;
}

bool state_dict_read(StateDict *dict, const WeightFile *file, uint64_t offset_bytes, Error *error) {
    *dict = (StateDict){0};
    if (!pickle_read(&dict->pickle, file, offset_bytes, state_dict_allows, error))
        return false;
    const PickleValue *root = dict->pickle.root;
    if (root->kind != PICKLE_DICT)
        return error_set(error, STATUS_INVALID, "the pickle does not hold a state dict");
    dict->count = root->items.count / 2;
    if (dict->count > MAX_TENSORS)
        return error_set(error, STATUS_INVALID, "more than %d tensors", MAX_TENSORS);
    dict->views = memory_alloc(dict->count, sizeof *dict->views, error);
    if (!dict->views)
        return false;
    for (size_t i = 0; i < dict->count; i++) {
        const PickleValue *name = pickle_item(root, 2 * i, PICKLE_STRING);
        if (!name)
            return error_set(error, STATUS_INVALID, "a state dict's keys must be strings");
        dict->views[i].tensor.name = name->text;
        if (!parse_view(pickle_item(root, 2 * i + 1, PICKLE_CALL), &dict->views[i], error))
            return error_wrap(error, "entry %.200s", name->text);
    }
    return true;
}

void state_dict_free(StateDict *dict) {
    pickle_free(&dict->pickle);
    free(dict->views);
}
