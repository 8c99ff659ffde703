#include "tests/cudasim/simt/fiber.h"

#include <cstdint>

#if defined(__x86_64__)

/* swapcontext makes a system call, which costs a hundred times this. */
asm(R"(
    .pushsection .text
    .globl fiber_switch
    .hidden fiber_switch
    .type fiber_switch, @function
fiber_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .size fiber_switch, . - fiber_switch
    .popsection
)");

void fiber_start(Fiber *fiber, char *stack, size_t stack_bytes, void (*entry)()) {
    enum { SAVED_REGISTERS = 6 };
    uintptr_t *top = (uintptr_t *)(stack + stack_bytes);
    *--top = 0; /* entry's return address, where backtraces end */
    *--top = (uintptr_t)entry;
    for (int i = 0; i < SAVED_REGISTERS; i++)
        *--top = 0;
    fiber->stack_pointer = top;
}

#else

void fiber_start(Fiber *fiber, char *stack, size_t stack_bytes, void (*entry)()) {
    getcontext(&fiber->context);
    fiber->context.uc_stack.ss_sp = stack;
    fiber->context.uc_stack.ss_size = stack_bytes;
    fiber->context.uc_link = nullptr;
    makecontext(&fiber->context, entry, 0);
}

void fiber_switch(Fiber *from, Fiber *to) {
    swapcontext(&from->context, &to->context);
}

#endif
