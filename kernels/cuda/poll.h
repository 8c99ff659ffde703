/* Paces a polling loop: CUDA and NCCL have no waits that time out. */
#pragma once

#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <time.h>

typedef struct {
    double start_ms, timeout_ms;
} Poll;

static inline double poll_clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* The timeout may be INFINITY. */
static inline Poll poll_start(double timeout_ms) {
    Poll poll = {poll_clock_ms(), timeout_ms};
    return poll;
}

/* Pauses, or is false once the time is up. A sleep costs about 0.1 ms, so it starts only when that
 * is a small part of the wait. */
static inline bool poll_again(const Poll *poll) {
    const double spin_ms = 4;
    const struct timespec nap = {0, 20000};
    double waited_ms = poll_clock_ms() - poll->start_ms;
    if (waited_ms >= poll->timeout_ms)
        return false;
    if (waited_ms < spin_ms)
        sched_yield();
    else
        nanosleep(&nap, NULL);
    return true;
}
