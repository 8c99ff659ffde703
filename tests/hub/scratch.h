/* A test's own temporary folder, which is its working directory. Failures fail the test. */
#pragma once

#include "tests/support/test.h"

/* A checked fixture. */
void scratch_enter(void);
void scratch_leave(void);

/* Makes the parent folders too. */
void scratch_write(const char *path, const void *bytes, size_t size_bytes);
void scratch_write_text(const char *path, const char *text);

/* The bytes, followed by a NUL. The caller frees them. `size_bytes` may be NULL. */
char *scratch_read(const char *path, size_t *size_bytes);

bool scratch_exists(const char *path);
