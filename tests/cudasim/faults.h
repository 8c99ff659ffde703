/* Failures on demand, and what a run leaves behind. All of it is used only inside a call. */
#pragma once

#include "tests/cudasim/streams.h"

namespace cudasim {

/* Carries out CUDASIM_FAIL and CUDASIM_CALLS. `site` is the return address into the stand-in. */
void fail_if_picked(const char *name, const void *site);

/* Comes before a kernel, product or graph is submitted, and carries out CUDASIM_LOSE. */
void begin_launch(Stream &stream);

/* Carries out CUDASIM_LEAKS. */
void report_leaks();

} // namespace cudasim
