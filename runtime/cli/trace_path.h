#pragma once

#include "runtime/cli/filter.h"

/* Refuses a --trace that names another file of the run. Returns an exit status, and has said why if
 * that is not 0. */
int trace_path_check(const Filter *filter);
