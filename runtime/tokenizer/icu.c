#include "runtime/tokenizer/icu.h"

#include <pthread.h>
#include <unicode/uldnames.h>
#include <unicode/uloc.h>
#include <unicode/unorm2.h>

#include "base/memory.h"

/* ICU makes these at first use. If it has no memory then, it deadlocks or crashes over a locale,
 * and never tries a normalizer again. So they are made as the program loads, and not in a job. */
__attribute__((constructor(101))) static void make_singletons(void) {
    UErrorCode ignored = U_ZERO_ERROR;
    uloc_getDefault();
    uldn_close(uldn_open("root", ULDN_STANDARD_NAMES, &ignored));
    unorm2_getNFCInstance(&ignored);
    unorm2_getNFKDInstance(&ignored);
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
