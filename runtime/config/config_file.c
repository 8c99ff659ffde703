/* Reads a libconfig deployment into options. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "base/text_stream.h"
#include "runtime/config/device_list.h"
#include "runtime/config/reader.h"

enum { KEY_ID, KEY_THREADS, KEY_CARD, KEY_MEMORY, KEY_LAYERS, KEY_REQUESTS, DEVICE_KEYS };

/* In the order of the syntax of --devices, with the marks that it puts around each. */
static const struct {
    const char *name, *before, *after, *wanted;
} device_keys[DEVICE_KEYS] = {
    {"id", "", "", "a string in quotes"},
    {"threads", "*", "", "a whole number"},
    {"card", "@", "", "a string in quotes"},
    {"memory", "=", "", "a string in quotes"},
    {"layers", "[", "]", "a string, or one string for each stage in square brackets"},
    {"requests", "", "", "a whole number, beside `layers`"},
};

static bool check_device_keys(const Reader *reader, const config_setting_t *entry) {
    const char *names[DEVICE_KEYS];
    for (int key = 0; key < DEVICE_KEYS; key++)
        names[key] = device_keys[key].name;
    return reader_check_keys(reader, entry, names, DEVICE_KEYS);
}

static bool print_device_key(FILE *text, const config_setting_t *entry, int key,
                             const config_setting_t *member) {
    if (key == KEY_REQUESTS || key == KEY_THREADS) {
        fprintf(text, "%s%lld", device_keys[key].before, config_setting_get_int64(member));
        return config_setting_type(member) == CONFIG_TYPE_INT64 &&
               (key == KEY_THREADS ||
                config_setting_get_member(entry, device_keys[KEY_LAYERS].name));
    }
    bool several =
        key == KEY_LAYERS && (config_setting_is_array(member) || config_setting_is_list(member));
    fputs(device_keys[key].before, text);
    for (int i = 0; i < (several ? config_setting_length(member) : 1); i++) {
        const char *value =
            config_setting_get_string(several ? config_setting_get_elem(member, i) : member);
        if (!value)
            return false;
        fprintf(text, "%s%s", i ? "/" : "", value);
    }
    fputs(device_keys[key].after, text);
    return true;
}

static bool print_device(const Reader *reader, const config_setting_t *entry, FILE *text) {
    if (config_setting_get_string(entry)) {
        fputs(config_setting_get_string(entry), text);
        return true;
    }
    if (config_setting_is_group(entry) && !check_device_keys(reader, entry))
        return false;
    if (!config_setting_get_member(entry, "id"))
        return reader_wrong_type(reader, entry, "devices",
                                 "a list of entries like { id = \"cuda:0\"; }");
    for (int key = 0; key < DEVICE_KEYS; key++) {
        const config_setting_t *member = config_setting_get_member(entry, device_keys[key].name);
        if (member && !print_device_key(text, entry, key, member))
            return reader_wrong_type(reader, member, device_keys[key].name,
                                     device_keys[key].wanted);
    }
    return true;
}

/* Some entries of `devices`, in the syntax of --devices. */
static char *entries_text(const Reader *reader, const config_setting_t *list, int first, int end) {
    char *text = NULL;
    size_t length;
    FILE *stream = text_stream_open(&text, &length);
    bool printed = true;
    for (int i = first; stream && printed && i < end; i++) {
        fputs(i > first ? "," : "", stream);
        printed = print_device(reader, config_setting_get_elem(list, i), stream);
    }
    if (!stream || fclose(stream) != 0)
        memory_exhausted(reader->error);
    else if (printed)
        return text;
    free(text);
    return NULL;
}

/* Each entry is first checked alone, for the sake of its line. Any further ones are too many. */
static char *device_list_text(const Reader *reader, const config_setting_t *list) {
    int count = config_setting_length(list);
    for (int i = 0; i < count && i < MAX_STAGES; i++) {
        DeviceList parsed;
        AUTO_FREE char *entry = entries_text(reader, list, i, i + 1);
        if (!entry || !(device_list_parse(entry, &parsed, reader->error) ||
                        reader_fail_at(reader, config_setting_get_elem(list, i), "devices")))
            return NULL;
    }
    return entries_text(reader, list, 0, count);
}

/* The setting's value as it would be typed after its flag. */
static char *value_text(const Reader *reader, const config_setting_t *setting,
                        const OptionSpec *spec) {
    static const char *const wanted[] = {
        [VALUE_FLAG] = "true or false",
        [VALUE_TEXT] = "a string in quotes",
        [VALUE_CHOICE] = "a string in quotes",
        [VALUE_WHOLE] = "a whole number",
        [VALUE_REAL] = "a number",
        [VALUE_DEVICES] = "a list in parentheses",
    };
    ValueKind kind = spec->kind;
    int type = config_setting_type(setting);
    bool numeric = kind == VALUE_WHOLE || kind == VALUE_REAL;
    bool boolean = kind == VALUE_FLAG || (kind == VALUE_CHOICE && strstr(spec->value_name, "true"));
    if (type == CONFIG_TYPE_BOOL && boolean)
        return memory_printf(reader->error, config_setting_get_bool(setting) ? "true" : "false");
    if (type == CONFIG_TYPE_INT64 && numeric)
        return memory_printf(reader->error, "%lld", config_setting_get_int64(setting));
    if (type == CONFIG_TYPE_FLOAT && kind == VALUE_REAL)
        return memory_printf(reader->error, "%.15g", config_setting_get_float(setting));
    if (type == CONFIG_TYPE_STRING && !numeric && kind != VALUE_FLAG)
        return memory_printf(reader->error, "%s", config_setting_get_string(setting));
    if ((type == CONFIG_TYPE_LIST || type == CONFIG_TYPE_ARRAY) && kind == VALUE_DEVICES)
        return device_list_text(reader, setting);
    reader_wrong_type(reader, setting, spec->key, wanted[kind]);
    return NULL;
}

static bool read_option(const Reader *reader, const config_setting_t *setting, OptionId id) {
    AUTO_FREE char *text = value_text(reader, setting, &option_table[id]);
    return text && (options_set(reader->options, id, text, reader->error) ||
                    reader_fail_at(reader, setting, option_table[id].key));
}

static bool read_group(const Reader *reader, const config_setting_t *group, const char *prefix);

static bool read_setting(const Reader *reader, const config_setting_t *setting,
                         const char *prefix) {
    char key[128], section[sizeof key + 1];
    snprintf(key, sizeof key, "%s%s", prefix, config_setting_name(setting));
    snprintf(section, sizeof section, "%s.", key);
    /* A key is also offered without its section, in case it is merely in the wrong place. */
    Suggestion by_path = {key};
    Suggestion by_name = {config_setting_name(setting)};
    const char *nearest = NULL;
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        const char *known = option_table[id].key;
        if (!known)
            continue;
        if (strcmp(known, key) == 0)
            return read_option(reader, setting, id);
        if (strncmp(known, section, strlen(section)) == 0)
            return config_setting_is_group(setting)
                       ? read_group(reader, setting, section)
                       : reader_wrong_type(reader, setting, key, "a group in braces");
        const char *name = strchr(known, '.') ? strchr(known, '.') + 1 : known;
        suggest_offer(&by_path, known);
        suggest_offer(&by_name, name);
        if (by_name.nearest == name)
            nearest = known;
    }
    if (config_setting_is_group(setting) && config_setting_length(setting)) {
        /* A mistyped section is best recognised together with its first member. */
        return read_setting(reader, config_setting_get_elem(setting, 0), section);
    }
    return reader_unknown_key(reader, setting, key,
                              by_name.distance < by_path.distance ? nearest : by_path.nearest);
}

static bool read_group(const Reader *reader, const config_setting_t *group, const char *prefix) {
    for (int i = 0; i < config_setting_length(group); i++)
        if (!read_setting(reader, config_setting_get_elem(group, i), prefix))
            return false;
    return true;
}

bool options_read_file(Options *options, const char *path, Error *error) {
    Options from_file = {0};
    Reader reader = {.options = &from_file};
    bool ok = reader_open(&reader, path, error) &&
              read_group(&reader, config_root_setting(&reader.config), "");
    reader_close(&reader);
    for (OptionId id = 0; ok && id < OPTION_COUNT; id++) {
        if (options->texts[id])
            continue;
        options->texts[id] = from_file.texts[id];
        options->numbers[id] = from_file.numbers[id];
        from_file.texts[id] = NULL;
    }
    options_clear(&from_file);
    return ok;
}
