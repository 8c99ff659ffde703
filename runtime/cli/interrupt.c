#include "runtime/cli/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/cli/console.h"

static const char *_Atomic empty_files[2], *_Atomic finished_lines;

static void put(const char *text) {
    ssize_t ignored = write(STDERR_FILENO, text, strlen(text));
    (void)ignored;
}

static void stop(int number) {
    for (int i = 0; i < 2; i++) {
        const char *path = empty_files[i];
        if (path)
            unlink(path);
    }
    const char *path = finished_lines;
    if (path) {
        put(isatty(STDERR_FILENO) ? CONSOLE_ERASE_LINE : "");
        put(program_invocation_short_name);
        put(": stopped; " INTERRUPT_RESUME_ADVICE);
        put(path);
        put("\n");
    }
    raise(number);
}

static void handle(int number, const struct sigaction *action) {
    struct sigaction old;
    if (sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL) /* as for nohup */
        sigaction(number, action, NULL);
}

static void arm(const char *empty, const char *other_empty, const char *partial_path) {
    empty_files[0] = empty;
    empty_files[1] = other_empty;
    finished_lines = partial_path;
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESETHAND};
    for (int i = 0; i < 3; i++)
        handle(numbers[i], &action);
}

void interrupt_removes(const char *path, const char *other_path) {
    arm(path, other_path, NULL);
}

void interrupt_offers_resume(const char *partial_path) {
    arm(NULL, NULL, partial_path);
}

void interrupt_reset(void) {
    arm(NULL, NULL, NULL);
}

static _Atomic int asking_signal;

/* A signal may arrive twice, as when `timeout` sends it to the process and then to its group. */
static void ask(int number) {
    static _Atomic long asked_milliseconds;
    int saved_errno = errno;
    long milliseconds = (long)(1000 * clock_seconds());
    if (!asking_signal) {
        asked_milliseconds = milliseconds;
        asking_signal = number;
        if (number == SIGINT && isatty(STDERR_FILENO))
            put(CONSOLE_ERASE_LINE "stopping after this step; Ctrl-C again stops at once\n");
    } else if (number == SIGINT && milliseconds - asked_milliseconds > 250) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

void interrupt_asks_to_stop(void) {
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = ask, .sa_flags = SA_RESTART};
    for (int i = 0; i < 4; i++)
        handle(numbers[i], &action);
}

bool interrupt_was_asked(void) {
    return asking_signal;
}

void interrupt_obey(void) {
    int number = asking_signal;
    if (number && signal(number, SIG_DFL) != SIG_ERR)
        raise(number);
}
