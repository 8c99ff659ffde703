/* Reads config.json by a family's table of keys. */
#include <string.h>

#include "base/memory.h"
#include "runtime/model/config_value.h"
#include "runtime/model/families/family.h"

enum { MAX_SIZE = 1 << 22 };

static const struct {
    const char *name;
    Activation activation;
} activations[] = {
    {"relu", ACTIVATION_RELU},           {"gelu", ACTIVATION_GELU},
    {"gelu_new", ACTIVATION_GELU_TANH},  {"gelu_pytorch_tanh", ACTIVATION_GELU_TANH},
    {"gelu_fast", ACTIVATION_GELU_TANH}, {"silu", ACTIVATION_SILU},
    {"swish", ACTIVATION_SILU},
};

static bool read_activation(const char *name, Activation *activation, Error *error) {
    for (size_t i = 0; i < COUNT_OF(activations); i++) {
        if (strcmp(name, activations[i].name) == 0) {
            *activation = activations[i].activation;
            return true;
        }
    }
    return error_set(error, STATUS_INVALID, "\"%s\" is not a supported activation", name);
}

static bool read_feed_kind(const char *name, Description *description, Error *error) {
    static const char prefix[] = "gated-";
    description->gated = strncmp(name, prefix, strlen(prefix)) == 0;
    if (strcmp(name, "gated-gelu") == 0) /* which has always meant the tanh form */
        name = "gated-gelu_new";
    return read_activation(name + (description->gated ? strlen(prefix) : 0),
                           &description->activation, error);
}

static bool read_rope_kind(const char *name, RopeKind *kind, Error *error) {
    const char *const *names = rope_kind_names;
    for (*kind = 0; *kind < ROPE_KINDS; ++*kind)
        if (strcmp(name, names[*kind]) == 0)
            return true;
    return error_set(error, STATUS_INVALID, "\"%s\" is not one of %s, %s and %s", name, names[0],
                     names[1], names[2]);
}

static bool read_value(const ConfigKey *key, const json_t *value, Description *description,
                       Error *error) {
    KeyKind kind = key->kind;
    void *field = (char *)description + key->field_offset;
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    switch (kind) {
    case KEY_OPTIONAL_TOKEN:
        if (json_integer_value(value) < 0)
            return true;
        __attribute__((fallthrough));
    case KEY_SIZE:
    case KEY_OPTIONAL_SIZE: {
        json_int_t size = json_integer_value(value);
        *(int *)field = (int)size;
        return (json_is_integer(value) && size >= (kind == KEY_SIZE) && size <= MAX_SIZE) ||
               config_value_refuse(value, error, "must be a whole number from %d to %d",
                                   kind == KEY_SIZE, MAX_SIZE);
    }
    case KEY_FLAG:
        *(bool *)field = json_is_true(value);
        return json_is_boolean(value) || config_value_refuse(value, error, "must be true or false");
    case KEY_REAL:
        *(float *)field = (float)json_number_value(value);
        return (*(float *)field > 0 && isfinite(*(float *)field)) ||
               config_value_refuse(value, error, "must be a positive number that f32 can hold");
    case KEY_RATE:
        *(float *)field = (float)json_number_value(value);
        return (json_is_number(value) && *(float *)field >= 0 && *(float *)field <= 1) ||
               config_value_refuse(value, error, "must be a number from 0 to 1");
    case KEY_ACTIVATION:
        return read_activation(text, field, error);
    case KEY_FEED_KIND:
        return read_feed_kind(text, description, error);
    case KEY_ROPE_KIND:
        return read_rope_kind(text, field, error);
    case KEY_MUST_BE_TRUE:
        return json_is_true(value) || error_set(error, STATUS_INVALID, "only true is supported");
    case KEY_MUST_BE_FALSE:
        return json_is_false(value) || error_set(error, STATUS_INVALID, "only false is supported");
    case KEY_MUST_BE_ABSENT:
        return error_set(error, STATUS_INVALID, "not supported");
    }
    return false;
}

static bool read_key(const json_t *config, const ConfigKey *key, Description *description,
                     Error *error) {
    const char *dot = strchr(key->name, '.');
    const json_t *parent = dot ? json_object_getn(config, key->name, dot - key->name) : config;
    if (parent && !json_is_null(parent) && !json_is_object(parent))
        return error_set(error, STATUS_INVALID, "%.*s must be an object", (int)(dot - key->name),
                         key->name);
    const json_t *value = json_object_get(parent, dot ? dot + 1 : key->name);
    if (!value || json_is_null(value))
        return key->kind != KEY_SIZE ||
               error_set(error, STATUS_INVALID, "%s is missing", key->name);
    return read_value(key, value, description, error) || error_wrap(error, "%s", key->name);
}

bool family_read_keys(const json_t *config, Description *description, Error *error) {
    for (const ConfigKey *key = description->family->keys; key->name; key++)
        if (!read_key(config, key, description, error))
            return false;
    return true;
}
