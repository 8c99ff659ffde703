/* Calling ICU so that a lack of memory is an error. In places it would rather go on, with a
 * fallback name or without a dictionary, and then only errno tells. Thread-safe. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <unicode/utypes.h>

#include "base/error.h"

/* The status to begin with. */
static inline UErrorCode icu_start(void) {
    errno = 0;
    return U_ZERO_ERROR;
}

static inline bool icu_starved(UErrorCode status) {
    return status == U_MEMORY_ALLOCATION_ERROR || errno == ENOMEM;
}

/* Whether all has gone well since icu_start. */
bool icu_check(UErrorCode status, Error *error);

/* Runs `load` unless it has succeeded before. It must not call this itself. */
bool icu_load_once(atomic_bool *loaded, bool (*load)(Error *error), Error *error);
