#include "runtime/tokenizer/icu.h"

#include <pthread.h>
#include <unicode/uloc.h>

#include "base/memory.h"

/* ICU works this out at first use, and deadlocks if it has no memory then. So it is done as the
 * program loads, and not in the middle of a job. */
__attribute__((constructor(101))) static void find_default_locale(void) {
    uloc_getDefault();
}

bool icu_check(UErrorCode status, Error *error) {
    if (icu_starved(status))
        return memory_exhausted(error);
    return U_SUCCESS(status) ||
           error_set(error, STATUS_FAILED, "ICU failed: %s", u_errorName(status));
}

bool icu_load_once(atomic_bool *loaded, bool (*load)(Error *error), Error *error) {
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
    if (*loaded)
        return true;
    pthread_mutex_lock(&loading);
    bool ok = *loaded || load(error);
    *loaded = ok;
    pthread_mutex_unlock(&loading);
    return ok;
}
