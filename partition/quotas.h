/* What Linux holds back from this process. hwloc follows a control group's processor set, but not
 * its memory limit or processor quota. */
#pragma once

#include "partition/topology.h"

/* Lowers available_bytes and cores. The folders are the absolute mount points of the proc and
 * cgroup file systems. A missing file sets no limit. */
bool quotas_apply(Topology *topology, const char *proc, const char *groups, Error *error);

/* Lowers available_bytes to what `ulimit -v` and `ulimit -d` leave. CUDA reserves far more
 * addresses than it uses, so this is for a process without GPUs. */
bool quotas_apply_address_limits(Topology *topology, Error *error);

/* How long the calling thread has been ready to run but without a processor; 0 if unknown. */
double quotas_waited_seconds(void);
