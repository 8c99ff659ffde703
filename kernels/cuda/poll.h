/* Paces a polling loop: CUDA and NCCL have no waits that time out. */
#pragma once

#include <math.h>
#include <sched.h>
#include <stdbool.h>

#include "base/clock.h"

typedef struct {
    double start_seconds, timeout_ms;
} Poll;

/* The timeout may be INFINITY. */
static inline Poll poll_start(double timeout_ms) {
    Poll poll = {clock_seconds(), timeout_ms};
    return poll;
}

/* Pauses, or is false once the time is up. A sleep costs about 0.1 ms, so it starts only when that
 * is a small part of the wait. */
static inline bool poll_again(const Poll *poll) {
    const double spin_ms = 4;
    const struct timespec nap = {0, 20000};
    double waited_ms = 1e3 * (clock_seconds() - poll->start_seconds);
    if (waited_ms >= poll->timeout_ms)
        return false;
    if (waited_ms < spin_ms)
        sched_yield();
    else
        nanosleep(&nap, NULL);
    return true;
}
