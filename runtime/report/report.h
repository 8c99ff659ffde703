/* A plan for people and for scripts. Each function returns text that the caller frees. */
#pragma once

#include "base/report.h"
#include "runtime/report/view.h"

char *report_text(const View *view, bool colour, Error *error);
char *report_json(const View *view, Error *error);
char *report_svg(const View *view, Error *error);

/* A deployment that replays a model's plan, with the other options that it was made under. */
char *report_config(const View *view, const Options *options, Error *error);

/* Accelerate's device_map for the fastest replica. Notes say where it departs from the plan. */
char *report_model_map(const View *view, const Program *program, const Reporter *reporter,
                       Error *error);
char *report_table_map(const View *view, const CostTable *table, const Reporter *reporter,
                       Error *error);
