/* What the host offers this process. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { MAX_THREADS = 1024 };

typedef struct {
    size_t available_bytes; /* without swapping or passing a container's limit */
    int cores;              /* physical cores that this process may keep busy */
    bool owns_cores;        /* false when a quota allows only a share of the visible cores */
    int cpus[MAX_THREADS];  /* [cores] one OS processor of each core; neighbours share caches */
} Topology;

bool topology_discover(Topology *topology, Error *error);
