#pragma once

#include <stdint.h>
#include <time.h>

/* Monotonic, from an arbitrary start. */
static inline int64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline double clock_seconds(void) {
    return (double)clock_ns() * 1e-9;
}

/* For a wait on CLOCK_MONOTONIC that ends when clock_ns gets there. */
static inline struct timespec clock_moment(int64_t ns) {
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}
