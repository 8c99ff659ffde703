/* Fails one chosen call of the program that it is linked into. sweep.py sets the variables.
 *
 * FAULT_LOG   a file that gets a line for every call that could fail: its function and its stack
 * FAULT_AT    "FUNCTION:STACK:N" fails the Nth such call, and only that one is logged
 * FAULT_LASTS set to 1, later calls of the same resource fail as well, as when a disk is full
 *
 * Stacks name calls, and not one count, because threads run in a different order every time. */
#pragma once

#include <stdbool.h>

typedef enum { RESOURCE_MEMORY, RESOURCE_READ, RESOURCE_WRITE, RESOURCE_THREAD } Resource;

/* Whether this call is to fail. If so, errno is set. */
bool fault_strikes(Resource resource, const char *function);
