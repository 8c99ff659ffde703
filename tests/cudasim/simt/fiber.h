/* Stacks that take turns on one host thread. */
#pragma once

#include <cstddef>

#if !defined(__x86_64__)
#include <ucontext.h>
#endif

#pragma GCC visibility push(hidden)

struct Fiber {
#if defined(__x86_64__)
    void *stack_pointer;
#else
    ucontext_t context;
#endif
};

/* The next switch to `fiber` calls `entry`, which must not return. */
void fiber_start(Fiber *fiber, char *stack, size_t stack_bytes, void (*entry)());

/* Saves the running code in `from` and resumes `to`. */
extern "C" void fiber_switch(Fiber *from, Fiber *to);

#pragma GCC visibility pop
