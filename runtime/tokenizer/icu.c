#include "runtime/tokenizer/icu.h"

#include <pthread.h>
#include <unicode/uldnames.h>
#include <unicode/uloc.h>

#include "base/memory.h"

/* ICU makes its default and root locales at first use, and deadlocks or crashes if it has no memory
 * then. So that is done as the program loads, and not in the middle of a job. */
__attribute__((constructor(101))) static void make_first_locales(void) {
    UErrorCode ignored = U_ZERO_ERROR;
    uloc_getDefault();
    uldn_close(uldn_open("root", ULDN_STANDARD_NAMES, &ignored));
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
