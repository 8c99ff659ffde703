#include "partition/rates.h"

#include "base/memory.h"

bool rates_find(const Backend *backend, const DeviceOptions *options, const char *gpu_name,
                Dtype dtype, bool refresh, Rates *rates, Error *error) {
    (void)backend, (void)dtype, (void)refresh;
    if (gpu_name)
        return error_set(error, STATUS_NO_FIT, "%s cannot be measured", gpu_name);
    *rates = (Rates){50e9 * options->threads, 10e9, 2e-6};
    return true;
}

size_t rates_probe_host_bytes(void) {
    return 128 * MIB;
}
