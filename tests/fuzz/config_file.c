/* A deployment or a cost table, and the plan for it. A plan that is saved must replay. */
#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "runtime/engine/blueprint.h"
#include "runtime/report/report.h"
#include "tests/fuzz/fuzz.h"

#define PART "stages = 2; # with no line end"

/* Rates are estimated and never measured, so that a run is quick and always the same. */
static Blueprint *open_model(void) {
    static Blueprint blueprint;
    Options options = {.texts[OPTION_MODEL] = FIXTURES "/nllb"};
    Error error;
    if (!blueprint.program) {
        setenv("HWLOC_SYNTHETIC", "numa:1(memory=16GB) core:4 pu:1", 1);
        fuzz_write("part.cfg", PART, strlen(PART));
        if (!blueprint_open(&blueprint, &options, &(Reporter){0}, &error) ||
            !blueprint_read_generation(&blueprint, &error))
            abort();
    }
    return &blueprint;
}

static void render(const View *view) {
    Error error;
    AUTO_FREE char *text = report_text(view, false, &error), *json = report_json(view, &error),
                   *svg = report_svg(view, &error);
    assert(text && !strchr(text, '\033') && json && svg);
}

/* NULL if there is no plan, or none that can be saved. */
static char *plan_model(const Options *options, Error *error) {
    static Machine machine;
    const Blueprint *model = open_model();
    Generation generation = model->generation;
    PlanInput input = {model->program, &generation, &machine,
                       (int)options_number(options, OPTION_STAGES, 0),
                       (Objective)options_number(options, OPTION_OBJECTIVE, 0)};
    Plan plan = {0};
    View view = {0};
    char *saved = NULL;
    if (machine_discover(options, true, &machine, error) &&
        generation_apply_options(&generation, options, error) && plan_make(&input, &plan, error) &&
        view_of_model("model", &input, &plan, &view, error)) {
        render(&view);
        saved = report_config(&view, options, error);
    }
    view_release(&view);
    plan_release(&plan);
    machine_release(&machine);
    return saved;
}

static bool replays(const Options *options) {
    Error error;
    AUTO_FREE char *saved = plan_model(options, &error);
    if (!saved)
        return fuzz_refused(error.message);
    Options again = {0};
    bool read = options_read_file(&again, fuzz_write("saved.cfg", saved, strlen(saved)), &error);
    assert(read);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        assert(!options->texts[id] || id == OPTION_DTYPE ||
               (option_table[id].kind == VALUE_TEXT
                    ? strcmp(options->texts[id], again.texts[id]) == 0
                    : options->numbers[id] == again.numbers[id]));
    AUTO_FREE char *replayed = plan_model(&again, &error);
    assert(replayed);
    options_clear(&again);
    return true;
}

static bool plans_table(const CostTable *table) {
    static Machine machine;
    Options options = {.texts[OPTION_DEVICES] = "cpu=8GiB,cpu=6GiB,cpu=1GiB"};
    TablePlan plan;
    View view = {0};
    Error error;
    bool ok = machine_discover(&options, true, &machine, &error) &&
              table_plan_make(table, &machine, 0, 0, &plan, &error) &&
              view_of_table("table", table, &machine, &plan, &view, &error);
    if (ok)
        render(&view);
    view_release(&view);
    machine_release(&machine);
    return ok || fuzz_refused(error.message);
}

static bool accepts(const char *path) {
    Options options = {0};
    CostTable table = {0};
    Error error;
    bool ok = options_read_file(&options, path, &error) ? replays(&options)
              : fuzz_refused(error.message) || cost_table_read(path, &table, &error)
                  ? plans_table(&table)
                  : fuzz_refused(error.message);
    options_clear(&options);
    free(table.layers);
    return ok;
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    /* Without a slash, @include stays in the scratch folder. */
    if (memmem(bytes, size, "@include", 8) && memchr(bytes, '/', size))
        return false;
    open_model();
    AUTO_FREE char *home = get_current_dir_name();
    if (chdir(fuzz_folder()) != 0)
        abort();
    bool ok = accepts(fuzz_write("own.cfg", bytes, size));
    if (chdir(home) != 0)
        abort();
    return ok;
}
