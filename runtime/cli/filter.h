/* The frame of a command that turns input texts into output lines. */
#pragma once

#include "runtime/cli/output.h"

typedef struct {
    const LayerspanOptions *options;
    Input input;
    Output output; /* prepared; `work` opens it once the model is known to be good */
    bool json;
    bool any_bad;
    int late_status; /* of a failure that leaves the output whole */
} Filter;

int filter_run(const Invocation *invocation, int (*work)(Filter *filter));

/* Reports a text that gave no result and keeps its place in the output, so that the job can go on.
 * Returns an exit status only if the error ends the job. */
int filter_reject(Filter *filter, size_t number, const LayerspanError *error);
