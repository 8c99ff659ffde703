/* How the library tells its caller about slow work, since it never prints. */
#pragma once

#include <stdint.h>

typedef struct {
    /* May be NULL. The last call for a task has done_bytes == total_bytes. */
    void (*progress)(void *user, const char *task, uint64_t done_bytes, uint64_t total_bytes);
    void *user;
} Reporter;
