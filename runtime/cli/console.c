#include "runtime/cli/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include "base/clock.h"

static _Atomic bool progress_showing; /* a note may come on any thread */
static LayerspanError *diverted;

int console_begin(void) {
    signal(SIGXFSZ, SIG_IGN);
    /* Opened the wrong way round, so that using it still fails. */
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++)
        if (fcntl(number, F_GETFD) < 0 && open("/dev/null", number ? O_RDONLY : O_WRONLY) < 0)
            return console_cannot("open", "/dev/null");
    return 0;
}

int console_flush(void) {
    return fflush(stdout) == 0 && !ferror(stdout)
               ? 0
               : console_say(LAYERSPAN_FAILED, "cannot write standard output: %m");
}

void console_mask(char *text, size_t bytes, const char *kept) {
    for (int32_t next = 0; next < (int32_t)bytes;) {
        int32_t start = next;
        UChar32 character;
        U8_NEXT((const uint8_t *)text, next, (int32_t)bytes, character);
        if (character < 0 || (u_isISOControl(character) && !(character && strchr(kept, character))))
            memset(text + start, '?', next - start);
    }
}

void console_divert(LayerspanError *error) {
    diverted = error;
}

void console_erase(void) {
    if (progress_showing)
        fputs(CONSOLE_ERASE_LINE, stderr);
    progress_showing = false;
}

void console_draw(const char *line) {
    fprintf(stderr, CONSOLE_ERASE_LINE "%s", line);
    progress_showing = true;
}

/* A terminal gets one line that changes. A log gets a line every ten seconds, so a short task none.
 */
static void show_progress(void *user, const char *task, uint64_t done_bytes, uint64_t total_bytes) {
    (void)user;
    static double last_seconds;
    double seconds = clock_seconds();
    bool terminal = isatty(STDERR_FILENO);
    if (done_bytes >= total_bytes) {
        console_erase();
        last_seconds = 0;
    } else if (last_seconds == 0) {
        last_seconds = seconds;
    } else if (seconds - last_seconds >= (terminal ? 0.1 : 10)) {
        last_seconds = seconds;
        char line[1024];
        snprintf(line, sizeof line, "%s: %.0f of %.0f MiB (%.0f%%)", task,
                 (double)done_bytes / 0x1p20, (double)total_bytes / 0x1p20,
                 100 * (double)done_bytes / (double)total_bytes);
        if (terminal)
            console_draw(line);
        else
            fprintf(stderr, "%s\n", line);
    }
}

static void show_note(void *user, const char *text) {
    (void)user;
    console_say(LAYERSPAN_OK, "%s", text);
}

const LayerspanProgress console_progress = {show_progress, NULL, show_note};

int console_say(LayerspanStatus status, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    console_mask(message, strlen(message), "");
    console_erase();
    if (diverted)
        console_fill_error(diverted, status, "%s", message);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    return (int)status;
}

int console_cannot(const char *verb, const char *name) {
    bool failure = errno == EIO || errno == ENOSPC || errno == EDQUOT || errno == EFBIG ||
                   errno == ENOMEM || errno == EMFILE || errno == ENFILE;
    return console_say(failure ? LAYERSPAN_FAILED : LAYERSPAN_INVALID, "cannot %s %s: %m", verb,
                       name);
}

bool console_fill_error(LayerspanError *error, LayerspanStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    console_mask(error->message, strlen(error->message), "");
    error->status = status;
    return false;
}
