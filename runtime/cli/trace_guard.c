#include "runtime/cli/trace_guard.h"

#include "runtime/cli/console.h"

int trace_guard_file(const LayerspanOptions *options, const FileFacts *file, const char *use) {
    const char *path = layerspan_options_get(options, "trace");
    FileFacts trace;
    int status = file_facts_find("write", path, &trace);
    if (status || !file_facts_same(&trace, file))
        return status;
    return console_say(LAYERSPAN_INVALID, "%s is also the %s; trace to another file", path, use);
}

int trace_guard_option(const LayerspanOptions *options, const char *option, const char *use) {
    if (!layerspan_options_get(options, "trace"))
        return 0;
    FileFacts file;
    int status = file_facts_find("read", layerspan_options_get(options, option), &file);
    return status ? status : trace_guard_file(options, &file, use);
}
