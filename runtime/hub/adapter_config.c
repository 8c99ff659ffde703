#include "runtime/hub/adapter_config.h"

#include <string.h>

#include "base/memory.h"
#include "runtime/config/printable.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Keys that are obeyed, or that cannot change what a trained adapter computes. Any other must be
 * unset, since each release of PEFT adds variants. */
static const char *const *const HARMLESS = LIST(
    "base_model_name_or_path", "revision", "r", "lora_alpha", "use_rslora", "rank_pattern",
    "alpha_pattern", "target_modules", "exclude_modules", "layers_to_transform", "layers_pattern",
    "fan_in_fan_out", "lora_dropout", "inference_mode", "auto_mapping", "peft_version",
    "megatron_core", "qalora_group_size", "eva_config", "runtime_config", "ensure_weight_tying");

static const struct {
    const char *key, *const *allowed;
} CHOICES[] = {
    {"peft_type", LIST("LORA")},
    {"task_type", LIST("CAUSAL_LM", "SEQ_2_SEQ_LM")},
    {"bias", LIST("none")},
    /* The others, such as PiSSA, also change the base's weights. */
    {"init_lora_weights", LIST("gaussian", "eva", "orthogonal")},
};

static bool is_listed(const char *const *list, const char *text) {
    while (*list && strcmp(*list, text) != 0)
        list++;
    return *list;
}

static bool is_unset(const json_t *value) {
    return json_is_null(value) || json_is_false(value) ||
           (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value));
}

static bool is_supported(const char *key, const json_t *value) {
    for (size_t i = 0; i < COUNT_OF(CHOICES); i++)
        if (strcmp(key, CHOICES[i].key) == 0)
            return json_is_string(value) ? is_listed(CHOICES[i].allowed, json_string_value(value))
                                         : json_is_null(value) || json_is_boolean(value);
    return is_listed(HARMLESS, key) || is_unset(value);
}

static bool check(json_t *config, Error *error) {
    if (!json_is_string(json_object_get(config, "peft_type")))
        return error_set(error, STATUS_INVALID, "peft_type must be \"LORA\"");
    const char *key;
    json_t *value;
    json_object_foreach (config, key, value) {
        if (is_supported(key, value))
            continue;
        AUTO_FREE char *text = json_write_text(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII, error);
        return text && error_set(error, STATUS_INVALID,
                                 "%.100s = %.200s is not supported, only plain LoRA; PEFT's "
                                 "merge_and_unload() may make a model of it",
                                 key, text);
    }
    const char *base = adapter_config_base(config);
    AUTO_FREE char *copy = memory_printf(error, "%s", base ?: "");
    if (!copy)
        return false;
    return (*copy && printable_mend(copy)) ||
           error_set(error, STATUS_INVALID,
                     "base_model_name_or_path must be a hub id or a folder, not \"%.200s\"", copy);
}

json_t *adapter_config_read(const char *path, Error *error) {
    json_auto_t *config = json_read_object(path, error);
    if (!config)
        return NULL;
    if (check(config, error))
        return json_incref(config);
    error_format_context(error, "%s", path);
    printable_mend(error->message);
    return NULL;
}

const char *adapter_config_base(const json_t *config) {
    return json_string_value(json_object_get(config, "base_model_name_or_path"));
}

const char *adapter_config_revision(const json_t *config) {
    const char *revision = json_string_value(json_object_get(config, "revision"));
    return revision && *revision && strcmp(revision, "main") != 0 ? revision : NULL;
}
