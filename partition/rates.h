/* How fast a present device is: measured briefly, then remembered in the user's cache folder. */
#pragma once

#include "kernels/backend.h"

/* An op takes flops / flops_per_second + bytes / bytes_per_second + op_seconds. */
typedef struct {
    double flops_per_second, bytes_per_second;
    double op_seconds; /* the fixed cost of starting one op */
} Rates;

/* `gpu_name` is NULL for the CPU; `refresh` ignores the cache. Opens the device on a thread of its
 * own, so keep the device idle meanwhile. Too little free memory to measure is STATUS_NO_FIT. */
bool rates_find(const Backend *backend, const DeviceOptions *options, const char *gpu_name,
                Dtype dtype, bool refresh, Rates *rates, Error *error);

/* The most host memory that measuring takes, beside a GPU's driver. It is free again on return. */
size_t rates_probe_host_bytes(void);
