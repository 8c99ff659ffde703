/* What must stay the same for a resumed job's results to belong with the earlier ones. */
#pragma once

#include "runtime/cli/filter.h"

/* Makes an object of strings by option name, which is the caller's in any case. Returns an exit
 * status, and has said why if that is not 0. */
int job_settings_create(const Filter *filter, json_t **settings);

/* The message describes the earlier job, to follow "it was started ". */
bool job_settings_match(json_t *earlier, json_t *now, LayerspanError *error);
