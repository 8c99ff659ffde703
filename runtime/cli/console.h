/* Messages and progress, on standard error. */
#pragma once

#include "runtime/include/layerspan.h"

#define CONSOLE_ERASE_LINE "\r\033[K"

extern const LayerspanProgress console_progress;

/* The first thing in `main`. It fills closed standard descriptors, whose numbers a file would get
 * otherwise, and makes a limit on file size an error like a full disk. Returns an exit status. */
int console_begin(void);

/* Flushes standard output. Returns an exit status. */
int console_flush(void);

/* Puts question marks over what is not UTF-8, and over control characters besides the `kept` ones.
 * All messages pass through it. */
void console_mask(char *text, size_t bytes, const char *kept);

/* Shows a line on the terminal until the next, or a message, replaces it. */
void console_draw(const char *line);
void console_erase(void);

/* From now on console_say fills `error` instead, until this is called with NULL. */
void console_divert(LayerspanError *error);

/* Prints nothing. Returns false. */
bool console_fill_error(LayerspanError *error, LayerspanStatus status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Prints one line after the program's name. Returns the status, as an exit status. */
int console_say(LayerspanStatus status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Says "cannot VERB NAME" and errno's text. Returns the exit status of a failure, or else that of a
 * badly chosen path. */
int console_cannot(const char *verb, const char *name);

static inline int console_error(const LayerspanError *error) {
    return console_say(error->status, "%s", error->message);
}

static inline int console_out_of_memory(void) {
    console_say(LAYERSPAN_FAILED, "out of host memory");
    return LAYERSPAN_FAILED;
}
