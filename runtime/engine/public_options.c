#include "base/c_locale.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "runtime/config/options.h"
#include "runtime/engine/boundary.h"

const char *layerspan_version(void) {
    return LAYERSPAN_VERSION;
}

bool layerspan_option_info(size_t index, LayerspanOptionInfo *info) {
    if (index >= OPTION_COUNT)
        return false;
    const OptionSpec *spec = &option_table[index];
    *info = (LayerspanOptionInfo){spec->name, spec->letter, spec->value_name, spec->commands,
                                  spec->help};
    return true;
}

LayerspanOptions *layerspan_options_create(LayerspanError *published) {
    Error error;
    Options *options = memory_alloc(1, sizeof *options, &error);
    return options ? options : publish_error(&error, published);
}

void layerspan_options_destroy(LayerspanOptions *options) {
    if (options)
        options_clear(options);
    free(options);
}

static bool find_option(const char *name, OptionId *id) {
    for (*id = 0; *id < OPTION_COUNT; ++*id)
        if (strcmp(name, option_table[*id].name) == 0)
            return true;
    return false;
}

static bool refuse_name(const char *name, Error *error) {
    Suggestion suggestion = {name};
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        suggest_offer(&suggestion, option_table[id].name);
    return error_set(error, STATUS_INVALID, "unknown option --%s; did you mean --%s?", name,
                     suggestion.nearest);
}

bool layerspan_options_set(LayerspanOptions *options, const char *name, const char *value,
                           LayerspanError *published) {
    USE_C_LOCALE;
    Error error;
    OptionId id;
    bool ok = (find_option(name, &id) || refuse_name(name, &error)) &&
              (options_set(options, id, value, &error) || error_wrap(&error, "--%s", name)) &&
              (id != OPTION_CONFIG || options_read_file(options, value, &error));
    return ok || publish_error(&error, published);
}

const char *layerspan_options_get(const LayerspanOptions *options, const char *name) {
    OptionId id;
    if (!find_option(name, &id))
        return NULL;
    return option_table[id].kind == VALUE_FLAG && options->numbers[id] == 0 ? NULL
                                                                            : options->texts[id];
}
