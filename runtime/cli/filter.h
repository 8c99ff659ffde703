/* The frame of a command that turns input texts into output lines. */
#pragma once

#include "runtime/cli/input.h"
#include "runtime/cli/output.h"

typedef struct {
    const LayerspanOptions *options;
    Input input;
    Output output; /* prepared; `work` opens it once the model is known to be good */
    bool in_place; /* the output replaces the input */
    bool json;
    bool any_bad;
    int late_status; /* of a failure that leaves the output whole */
} Filter;

typedef enum { FILTER_SPARES_INPUT, FILTER_MAY_REPLACE_INPUT } FilterKind;

int filter_run(const Invocation *invocation, FilterKind kind, int (*work)(Filter *filter));

/* Whether each text's result is a line of JSON. */
static inline bool filter_writes_json(const Filter *filter) {
    return filter->json || filter->input.jsonl;
}
