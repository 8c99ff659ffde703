/* Simulated device memory. It is mapped without access, except while its own GPU works on it. */
#pragma once

#include "tests/cudasim/machine.h"

namespace cudasim {

/* Takes from the GPU's capacity, or fails as out of memory. */
void charge(Gpu &gpu, size_t bytes);

/* For calls that take or free memory, which on a real GPU may wait for every running kernel. */
void require_no_waiting_transfer();

/* Refuses unless one live allocation of the GPU holds all the bytes. */
void require_device_range(const Gpu &gpu, const void *start, size_t bytes, const char *what);

/* Whether a kernel on the GPU may follow the pointer. */
bool reachable(const Gpu &gpu, const void *pointer);

/* Opens one GPU's memory and closes the rest; NULL closes all. */
void open_memory(const Gpu *gpu);

long live_allocations();

} // namespace cudasim
