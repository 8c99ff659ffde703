#include "base/json_safe.h"

#include <stdlib.h>

static json_malloc_t wrapped;
static _Thread_local bool is_watching, is_exhausted;

/* After one failure the rest fail too, so the scanner never gets to copy a damaged string. */
static void *allocate(size_t bytes) {
    void *block = is_exhausted ? NULL : wrapped(bytes);
    is_exhausted = is_watching && !block;
    return block;
}

__attribute__((constructor)) static void wrap_allocator(void) {
    json_free_t release;
    json_get_alloc_funcs(&wrapped, &release);
    json_set_alloc_funcs(allocate, release);
}

static bool stop_watching(void) {
    bool exhausted = is_exhausted;
    is_watching = is_exhausted = false;
    return exhausted;
}

json_t *json_safe_load(const char *text, size_t size_bytes, size_t flags, json_error_t *problem,
                       bool *exhausted) {
    is_watching = true;
    json_t *value = json_loadb(text, size_bytes, flags, problem);
    *exhausted = stop_watching();
    if (!*exhausted)
        return value;
    json_decref(value);
    return NULL;
}

char *json_safe_dump(const json_t *value, size_t flags) {
    is_watching = true;
    char *text = json_dumps(value, flags);
    if (!stop_watching())
        return text;
    free(text);
    return NULL;
}
