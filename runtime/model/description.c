#include "runtime/model/description.h"

#include <string.h>

#include "base/memory.h"
#include "runtime/model/families/family.h"

/* Far above any real model, and low enough that no size computed from them overflows. */
enum { MAX_SIZE = 1 << 22, MAX_WIDTH = 1 << 15, MAX_POSITIONS = 1 << 17, MAX_LAYERS = 512 };

static const struct {
    const char *name;
    Activation activation;
} activations[] = {
    {"relu", ACTIVATION_RELU},           {"gelu", ACTIVATION_GELU},
    {"gelu_new", ACTIVATION_GELU_TANH},  {"gelu_pytorch_tanh", ACTIVATION_GELU_TANH},
    {"gelu_fast", ACTIVATION_GELU_TANH}, {"silu", ACTIVATION_SILU},
    {"swish", ACTIVATION_SILU},
};

static bool read_activation(const json_t *value, Activation *activation, Error *error) {
    const char *name = json_is_string(value) ? json_string_value(value) : "";
    for (size_t i = 0; i < COUNT_OF(activations); i++) {
        if (strcmp(name, activations[i].name) == 0) {
            *activation = activations[i].activation;
            return true;
        }
    }
    return error_set(error, STATUS_INVALID, "\"%s\" is not a supported activation", name);
}

static bool read_value(KeyKind kind, const json_t *value, void *field, Error *error) {
    switch (kind) {
    case KEY_SIZE:
    case KEY_OPTIONAL_SIZE: {
        json_int_t size = json_integer_value(value), least = kind == KEY_SIZE;
        if (!json_is_integer(value) || size < least || size > MAX_SIZE)
            return error_set(error, STATUS_INVALID, "must be a whole number from %d to %d",
                             (int)least, MAX_SIZE);
        *(int *)field = (int)size;
        return true;
    }
    case KEY_FLAG:
        *(bool *)field = json_is_true(value);
        return json_is_boolean(value) || error_set(error, STATUS_INVALID, "must be true or false");
    case KEY_REAL:
        *(float *)field = (float)json_number_value(value);
        return *(float *)field > 0 || error_set(error, STATUS_INVALID, "must be a positive number");
    case KEY_ACTIVATION:
        return read_activation(value, field, error);
    case KEY_MUST_BE_TRUE:
        return json_is_true(value) || error_set(error, STATUS_INVALID, "only true is supported");
    case KEY_MUST_BE_FALSE:
        return json_is_false(value) || error_set(error, STATUS_INVALID, "only false is supported");
    }
    return false;
}

static bool check_range(const char *what, int value, int most, Error *error) {
    return (value >= 1 && value <= most) ||
           error_set(error, STATUS_INVALID, "%s is %d, but must be from 1 to %d", what, value,
                     most);
}

static bool complete_stack(StackShape *stack, int width, Error *error) {
    if (!stack->layers)
        return true;
    if (!stack->hidden)
        stack->hidden = 4 * width;
    if (width % stack->heads)
        return error_set(error, STATUS_INVALID, "a width of %d does not divide into %d heads",
                         width, stack->heads);
    return check_range("the number of layers", stack->layers, MAX_LAYERS, error) &&
           check_range("the head size", width / stack->heads, MAX_HEAD_SIZE, error);
}

bool description_read(const json_t *config, Description *description, Error *error) {
    const char *model_type = json_string_value(json_object_get(config, "model_type"));
    if (!model_type)
        return error_set(error, STATUS_INVALID, "model_type is missing");
    const Family *family = family_find(model_type, error);
    if (!family)
        return false;
    *description = family->defaults;
    description->family = family;
    for (const ConfigKey *key = family->keys; key->name; key++) {
        const json_t *value = json_object_get(config, key->name);
        if ((!value || json_is_null(value)) && key->kind != KEY_SIZE)
            continue;
        if (!read_value(key->kind, value, (char *)description + key->field_offset, error))
            return error_wrap(error, "%s", key->name);
    }
    return check_range("the width", description->width, MAX_WIDTH, error) &&
           check_range("the number of positions", description->positions, MAX_POSITIONS, error) &&
           complete_stack(&description->encoder, description->width, error) &&
           complete_stack(&description->decoder, description->width, error);
}

const char *description_tokenizer_class(const Description *description) {
    return description->family->tokenizer_class;
}
