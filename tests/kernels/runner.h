/* Runs the cases of kernels/check as tests, on any back end. */
#pragma once

#include "kernels/check/check.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a device, runs one case on it and fails the current test if anything goes wrong. Call it
 * from a loop test over check_case_count(). With CHECK_ONLY set in the environment, cases whose
 * names do not contain its text pass without running. */
void runner_assert_case(const Backend *backend, const DeviceOptions *options, Dtype dtype,
                        int index);

#ifdef __cplusplus
}
#endif
