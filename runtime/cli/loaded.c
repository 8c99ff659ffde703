#include "runtime/cli/loaded.h"

#include "runtime/cli/console.h"

int loaded_open(const Filter *filter, LayerspanEngine **engine) {
    LayerspanError error;
    *engine = layerspan_engine_create(filter->options, &console_progress, &error);
    if (!*engine)
        return console_error(&error);
    layerspan_engine_note_losses(*engine, &console_progress);
    return 0;
}

void loaded_close(Filter *filter, LayerspanEngine *engine) {
    LayerspanError error;
    if (engine && !layerspan_engine_finish_trace(engine, &error))
        filter->late_status = console_error(&error);
    layerspan_engine_destroy(engine);
}
