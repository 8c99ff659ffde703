/* Times linear ops of three sizes on a device, and fits Rates to them. */
#pragma once

#include "partition/rates.h"

typedef struct {
    int matrices, outputs, inputs; /* ops take the matrices in turn, so that none stays cached */
    int rows;                      /* of the op that arithmetic bounds */
    double seconds;                /* spent on timing */
} ProbeShape;

/* One op's work, counted as the cost model counts it, and its time. */
typedef struct {
    double flops, bytes, seconds;
} ProbeTiming;

enum { PROBE_TINY, PROBE_ONE_ROW, PROBE_MANY_ROWS, PROBE_SIZES };

typedef struct {
    Rates rates;
    bool disturbed; /* other work held the processor for much of the time */
} ProbeResult;

/* Opens the device on a new thread, and closes it again. */
bool rates_probe(const Backend *backend, const DeviceOptions *options, Dtype dtype,
                 const ProbeShape *shape, ProbeResult *result, Error *error);

/* Positive and finite for any positive timings, even ones that noise has made contradictory. */
Rates rates_fit(const ProbeTiming timings[PROBE_SIZES]);
