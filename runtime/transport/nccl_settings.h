/* NCCL is configured through the process's environment only. A value that the user has set wins. */
#pragma once

#include "base/error.h"

/* Both are due before NCCL's first call; the second only if all GPUs are in this process. */
bool nccl_set_defaults(Error *error);
bool nccl_keep_to_loopback(Error *error);

/* Whether one thread can start both ends of a transfer. */
bool nccl_check_launches(Error *error);
