#include "tests/faults/inject.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FRAMES = 96, OWN_FRAMES = 2, KEPT_FRAMES = 22, STACK_CHARS = KEPT_FRAMES * 19 };

static const int errors[] = {[RESOURCE_MEMORY] = ENOMEM,
                             [RESOURCE_READ] = EIO,
                             [RESOURCE_WRITE] = ENOSPC,
                             [RESOURCE_THREAD] = EAGAIN};

static int log_file = -1;
static char chosen_function[64], chosen_stack[STACK_CHARS];
static atomic_long calls_to_go;
static bool lasts;
static atomic_int exhausted = -1; /* a Resource */

/* System calls, since the functions of the same names are wrapped. */
__attribute__((constructor)) static void read_variables(void) {
    const char *log = getenv("FAULT_LOG"), *at = getenv("FAULT_AT");
    if (log)
        log_file =
            syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    long nth = 0;
    if (at && sscanf(at, "%63[^:]:%400[^:]:%ld", chosen_function, chosen_stack, &nth) != 3)
        abort();
    calls_to_go = nth;
    lasts = getenv("FAULT_LASTS");
}

/* In a build for coverage, the counts are written after this. */
__attribute__((destructor)) static void stop_injecting(void) {
    log_file = -1;
    exhausted = -1;
}

static void log_call(Resource resource, const char *function, const char *stack) {
    char line[STACK_CHARS + 64];
    int length = snprintf(line, sizeof line, "%s %d %s\n", function, errors[resource], stack);
    syscall(SYS_write, log_file, line, length);
}

/* Only the program's own code has the same addresses in every run. */
static void describe_stack(void *const *frames, int count, char *stack) {
    extern char __executable_start, etext; // NOLINT(bugprone-reserved-identifier): the linker's
    char *end = stack;
    *end = '\0';
    for (int i = OWN_FRAMES, kept = 0; i < count && kept < KEPT_FRAMES; i++)
        if ((char *)frames[i] >= &__executable_start && (char *)frames[i] < &etext)
            end += sprintf(end, "%s%lx", kept++ ? "," : "", (unsigned long)frames[i]);
}

bool fault_strikes(Resource resource, const char *function) {
    int errno_before = errno;
    bool strikes = exhausted == (int)resource;
    if (log_file >= 0 &&
        (!*chosen_stack || (calls_to_go > 0 && strcmp(function, chosen_function) == 0))) {
        void *frames[MOST_FRAMES];
        char stack[STACK_CHARS];
        describe_stack(frames, backtrace(frames, MOST_FRAMES), stack);
        strikes = *chosen_stack && strcmp(stack, chosen_stack) == 0 && --calls_to_go == 0;
        if (strikes || !*chosen_stack)
            log_call(resource, function, stack);
        if (strikes && lasts)
            exhausted = resource;
    }
    errno = strikes ? errors[resource] : errno_before;
    return strikes;
}
