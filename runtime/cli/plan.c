#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/cli/command.h"
#include "runtime/cli/console.h"
#include "runtime/cli/output.h"

enum { SAVED, DRAWN, REPORT, PRODUCT_COUNT };

typedef struct {
    const char *path;
    LayerspanPlanFormat format;
    bool wanted;
    Output output;
    char *text;
} Product;

static int spare_inputs(const LayerspanOptions *options, const Output *output) {
    const char *model = layerspan_options_get(options, "model");
    char model_config[PATH_MAX];
    snprintf(model_config, sizeof model_config, "%s/config.json", model ? model : "");
    int status = output_spare(output, layerspan_options_get(options, "config"));
    status = status ? status : output_spare(output, layerspan_options_get(options, "costs"));
    return status ? status : output_spare(output, model ? model_config : NULL);
}

static bool collide(const Output *a, const Output *b) {
    return file_facts_same(&a->file, &b->file) || (a->stream == stdout && b->stream == stdout);
}

static int prepare(const LayerspanOptions *options, Product *products, int index) {
    Product *own = &products[index];
    int status = own->wanted ? output_prepare(&own->output, own->path) : 0;
    status = status ? status : spare_inputs(options, &own->output);
    if (status)
        return status;
    for (const Product *other = products; other < own; other++) {
        if (!collide(&own->output, &other->output))
            continue;
        if (own->path)
            return console_say(LAYERSPAN_INVALID, "two results cannot both go to %s",
                               own->output.name);
        own->wanted = false; /* standard output is taken, as by --svg - */
    }
    return 0;
}

static bool shows_colour(const Output *output) {
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool relayed = layerspan_ranks_launched() > 1; /* mpirun's terminal may lead to a file */
    return output->stream == stdout && isatty(STDOUT_FILENO) && !relayed &&
           !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static LayerspanPlanFormat report_format(const LayerspanOptions *options, const Output *output) {
    if (layerspan_options_get(options, "device-map"))
        return LAYERSPAN_PLAN_DEVICE_MAP;
    if (layerspan_options_get(options, "json"))
        return LAYERSPAN_PLAN_JSON;
    return shows_colour(output) ? LAYERSPAN_PLAN_COLOUR_TEXT : LAYERSPAN_PLAN_TEXT;
}

static int render(const LayerspanOptions *options, Product *products) {
    LayerspanError error;
    LayerspanPlan *plan = layerspan_plan_create(options, &console_progress, &error);
    bool ok = plan;
    products[REPORT].format = report_format(options, &products[REPORT].output);
    for (Product *product = products; ok && product < products + PRODUCT_COUNT; product++) {
        if (product->wanted) {
            product->text = layerspan_plan_render(plan, product->format, &console_progress, &error);
            ok = product->text;
        }
    }
    layerspan_plan_destroy(plan);
    return ok ? 0 : console_error(&error);
}

int command_plan(const Invocation *invocation) {
    const LayerspanOptions *options = invocation->options;
    const char *save = layerspan_options_get(options, "save"),
               *svg = layerspan_options_get(options, "svg");
    Product products[PRODUCT_COUNT] = {
        [SAVED] = {save, LAYERSPAN_PLAN_CONFIG, .wanted = save},
        [DRAWN] = {svg, LAYERSPAN_PLAN_SVG, .wanted = svg},
        [REPORT] = {layerspan_options_get(options, "output"), .wanted = true},
    };
    int status = 0;
    for (int i = 0; i < PRODUCT_COUNT && !status; i++)
        status = prepare(options, products, i);
    if (!status)
        status = render(options, products);
    for (Product *product = products; product < products + PRODUCT_COUNT; product++) {
        if (!status && product->text)
            status = output_open(&product->output);
        if (!status && product->text)
            fputs(product->text, product->output.stream);
        status = output_close(&product->output, status);
        free(product->text);
    }
    return status;
}
