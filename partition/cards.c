#include "partition/cards.h"

#include <assert.h>
#include <libconfig.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

extern const char cards_text[];
__asm__(".pushsection .rodata\n"
        "cards_text: .incbin \"" CARDS_FILE "\"\n"
        ".byte 0\n"
        ".popsection");

static double figure(const config_setting_t *card, const char *key) {
    const config_setting_t *setting = config_setting_get_member(card, key);
    assert(setting);
    return config_setting_get_float(setting);
}

static void describe(const config_setting_t *card, const char *name, GpuInfo *info) {
    *info = (GpuInfo){
        .total_bytes = (size_t)figure(card, "memory_mib") * MIB,
        .capability = (int)figure(card, "capability"),
        .multiprocessors = (int)figure(card, "multiprocessors"),
        .bytes_per_second = figure(card, "bandwidth") * 1e9,
    };
    info->free_bytes = info->total_bytes;
    snprintf(info->name, sizeof info->name, "%s", name);
    for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        info->flops_per_second[dtype] = figure(card, dtype_name(dtype)) * 1e12;
}

bool cards_find(const char *name, GpuInfo *info, Error *error) {
    config_t file;
    config_init(&file);
    config_set_auto_convert(&file, true);
    bool parsed = config_read_string(&file, cards_text), found = false;
    assert(parsed);
    const config_setting_t *cards = config_lookup(&file, "cards");
    char known[512] = "";
    for (int i = 0; i < config_setting_length(cards) && !found; i++) {
        const config_setting_t *card = config_setting_get_elem(cards, i);
        const char *card_name = config_setting_get_string(config_setting_get_member(card, "name"));
        found = strcasecmp(name, card_name) == 0;
        if (found)
            describe(card, card_name, info);
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, ", %s", card_name);
    }
    config_destroy(&file);
    return found || error_set(error, STATUS_INVALID,
                              "unknown device \"%s\"; the choices are cpu, cuda:N%s", name, known);
}
