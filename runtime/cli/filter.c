#include "runtime/cli/filter.h"

#include "runtime/cli/console.h"
#include "runtime/cli/trace_guard.h"

static int check_trace(const Filter *filter) {
    int status = trace_guard_file(filter->options, &filter->input.file, "input");
    status = status ? status : trace_guard_file(filter->options, &filter->output.file, "output");
    return status ? status : trace_guard_option(filter->options, "config", "config file");
}

static int prepare_output(Filter *filter, FilterKind kind) {
    Output *output = &filter->output;
    int status = output_prepare(output, layerspan_options_get(filter->options, "output"));
    filter->in_place = file_facts_same(&filter->input.file, &output->file);
    if (!status && filter->in_place && (kind == FILTER_SPARES_INPUT || !output->final_path))
        return console_say(LAYERSPAN_INVALID, "%s is also the input; write to another file",
                           output->name);
    status =
        status ? status : output_spare(output, layerspan_options_get(filter->options, "config"));
    return status ? status : check_trace(filter);
}

int filter_run(const Invocation *invocation, FilterKind kind, int (*work)(Filter *filter)) {
    LayerspanOptions *options = invocation->options;
    LayerspanError error;
    if (layerspan_options_get(options, "system") &&
        !layerspan_options_set(options, "chat", "true", &error))
        return console_error(&error);
    Filter filter = {.options = options, .json = layerspan_options_get(options, "json")};
    int status = input_open(&filter.input, invocation);
    if (!status) {
        status = prepare_output(&filter, kind);
        status = status ? status : work(&filter);
        status =
            output_close(&filter.output, !status && filter.any_bad ? LAYERSPAN_INVALID : status);
    }
    input_close(&filter.input);
    return status ? status : filter.late_status;
}
