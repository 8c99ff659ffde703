#pragma once

#include <pthread.h>
#include <string.h>

#include "base/error.h"

static inline bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                                Error *error) {
    int problem = pthread_create(thread, NULL, run, argument);
    return !problem ||
           error_set(error, STATUS_FAILED, "cannot start a thread: %s", strerror(problem));
}
