#include <stdlib.h>

#include "runtime/cli/console.h"
#include "runtime/cli/output.h"

static int write_plan(const LayerspanOptions *options, Output *output) {
    LayerspanError error;
    char *text = layerspan_plan(options, &console_progress, &error);
    int status = text ? output_open(output) : console_error(&error);
    if (text && !status)
        fputs(text, output->stream);
    free(text);
    return status;
}

int command_plan(const Invocation *invocation) {
    Output output;
    int status = output_prepare(&output, invocation->options, NULL);
    return output_close(&output, status ? status : write_plan(invocation->options, &output));
}
