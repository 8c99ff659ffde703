#include "runtime/cli/filter.h"

#include "runtime/cli/console.h"

int filter_run(const Invocation *invocation, int (*work)(Filter *filter)) {
    Filter filter = {.options = invocation->options,
                     .json = layerspan_options_get(invocation->options, "json")};
    int status = input_open(&filter.input, invocation);
    if (!status) {
        status = output_prepare(&filter.output, filter.options, &filter.input);
        status = status ? status : work(&filter);
        status =
            output_close(&filter.output, !status && filter.any_bad ? LAYERSPAN_INVALID : status);
    }
    input_close(&filter.input);
    return status ? status : filter.late_status;
}

int filter_reject(Filter *filter, size_t number, const LayerspanError *error) {
    if (error->status != LAYERSPAN_INVALID)
        return console_error(error);
    filter->any_bad = true;
    input_complain(&filter->input, number, error->message);
    if (filter->json)
        return output_json(&filter->output,
                           json_pack("{ss s[] sn ss s[] ss}", "text", "", "tokens", "score",
                                     "finish", "error", "warnings", "error", error->message));
    fputc('\n', filter->output.stream);
    return 0;
}
