/* What a fuzz target defines, and may use. With -Dfuzz=true libFuzzer calls it; in every other
 * build replay.c does, on the corpus. A target aborts if a promise is broken. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the parser took the input. If not, it must have said why. */
bool fuzz_accepts(const uint8_t *bytes, size_t size);

/* A folder of this process's own, which is removed at exit. */
const char *fuzz_folder(void);

/* Writes a file in that folder. The path is valid until the next call. */
const char *fuzz_write(const char *name, const void *bytes, size_t size);

/* Aborts unless the message is one line that says something. Always false, for `return`. */
bool fuzz_refused(const char *message);
