#include "tests/kernels/runner.h"

#include <stdlib.h>

#include "tests/support/test.h"

void runner_assert_case(const Backend *backend, const DeviceOptions *options, Dtype dtype,
                        int index) {
    const char *only = getenv("CHECK_ONLY");
    if (only && !strstr(check_case_name(index), only))
        return;
    Error error;
    Device *device = backend->open(options, &error);
    assert_ok(device, error);
    if (backend->adopt_thread)
        backend->adopt_thread(device);
    bool passed = check_case_run(device, dtype, index, &error);
    backend->close(device);
    assert_ok(passed, error);
}
