#include "runtime/config/cost_table.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/config/device_list.h"
#include "runtime/config/printable.h"
#include "runtime/config/reader.h"

#define ENTRY_EXAMPLE "{ name = \"embed\"; memory = \"1GiB\"; }"
#define LONGEST_TIME 1e18

static bool read_name(const Reader *reader, const config_setting_t *setting, CostTable *table) {
    const char *given = config_setting_get_string(setting);
    char *name = table->layers[table->count].name;
    int length = given ? snprintf(name, LAYER_NAME_BYTES, "%s", given) : 0;
    if (length < 1 || length >= LAYER_NAME_BYTES || !printable_mend(name))
        return reader_wrong_type(reader, setting, "name",
                                 "1 to 255 bytes of printable UTF-8, in quotes");
    for (int i = 0; i < table->count; i++) {
        if (strcmp(table->layers[i].name, name) == 0) {
            error_format(reader->error, STATUS_INVALID, "two layers are called \"%s\"", name);
            return reader_fail_at(reader, setting, "name");
        }
    }
    return true;
}

static bool read_size(const Reader *reader, const config_setting_t *setting, size_t *bytes) {
    if (!setting)
        return true;
    const char *key = config_setting_name(setting), *text = config_setting_get_string(setting);
    if (!text)
        return reader_wrong_type(reader, setting, key, "a size in quotes, like \"200MiB\"");
    return size_parse(text, 0, bytes, reader->error) || reader_fail_at(reader, setting, key);
}

static bool read_time(const Reader *reader, const config_setting_t *setting, double *time) {
    *time = setting ? config_setting_get_float(setting) : 1;
    return !setting || (config_setting_is_number(setting) && *time >= 0 && *time <= LONGEST_TIME) ||
           reader_wrong_type(reader, setting, "time", "a number from 0 to 1e18");
}

static bool read_layer(const Reader *reader, const config_setting_t *entry, CostTable *table) {
    static const char *const keys[] = {"name", "memory", "memory_per_item", "time"};
    TableLayer *layer = &table->layers[table->count];
    if (config_setting_is_group(entry) && !reader_check_keys(reader, entry, keys, COUNT_OF(keys)))
        return false;
    const config_setting_t *name = config_setting_get_member(entry, "name");
    const config_setting_t *memory = config_setting_get_member(entry, "memory");
    if (!name || !memory)
        return reader_wrong_type(reader, entry, "layers",
                                 "entries with a name and a memory, like " ENTRY_EXAMPLE);
    return read_name(reader, name, table) && read_size(reader, memory, &layer->bytes) &&
           read_size(reader, config_setting_get_member(entry, "memory_per_item"),
                     &layer->item_bytes) &&
           read_time(reader, config_setting_get_member(entry, "time"), &layer->time);
}

static bool read_layers(const Reader *reader, const char *path, CostTable *table) {
    const config_setting_t *root = config_root_setting(&reader->config);
    if (!reader_check_keys(reader, root, (const char *const[]){"layers"}, 1))
        return false;
    const config_setting_t *list = config_setting_get_member(root, "layers");
    if (!list)
        return error_set(reader->error, STATUS_INVALID, "%s has no layers; write layers = ( %s );",
                         path, ENTRY_EXAMPLE);
    int count = config_setting_length(list);
    if (!config_setting_is_list(list) || count < 1 || count > MAX_TABLE_LAYERS) {
        error_format(reader->error, STATUS_INVALID,
                     "must be a list of 1 to %d entries in parentheses", MAX_TABLE_LAYERS);
        return reader_fail_at(reader, list, "layers");
    }
    table->layers = memory_alloc(count, sizeof(TableLayer), reader->error);
    for (; table->layers && table->count < count; table->count++)
        if (!read_layer(reader, config_setting_get_elem(list, table->count), table))
            return false;
    return table->layers;
}

bool cost_table_read(const char *path, CostTable *table, Error *error) {
    Reader reader = {0};
    *table = (CostTable){0};
    bool ok = reader_open(&reader, path, error);
    config_set_auto_convert(&reader.config, true);
    ok = ok && read_layers(&reader, path, table);
    reader_close(&reader);
    return ok;
}
