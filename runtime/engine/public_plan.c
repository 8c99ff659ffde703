#include "runtime/engine/blueprint.h"
#include "runtime/engine/boundary.h"

char *layerspan_plan(const LayerspanOptions *options, const LayerspanProgress *progress,
                     LayerspanError *published) {
    Error error;
    Blueprint blueprint;
    Reporter reporter = reporter_for(progress);
    char *text = NULL;
    if (blueprint_open(&blueprint, options, &reporter, &error) &&
        blueprint_plan(&blueprint, options, true, &error)) {
        PlanInput input = blueprint_input(&blueprint);
        text = options_flag(options, OPTION_JSON) ? plan_as_json(&input, &blueprint.plan, &error)
                                                  : plan_as_text(&input, &blueprint.plan, &error);
    }
    blueprint_close(&blueprint);
    return text ? text : publish_error(&error, published);
}
