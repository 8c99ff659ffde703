/* A GPU's streams, and the entries of the Backend table that wait for, mark and replay their work.
 */
#pragma once

#include "kernels/cuda/device.h"

/* Both expect the device to be current. The second also cleans up after a failed create. */
bool streams_create(CudaDevice *gpu, Error *error);
void streams_destroy(CudaDevice *gpu);

bool streams_finish(Device *device, Error *error);
bool streams_check(Device *device, Error *error);

Fence *fence_create(Device *device, Error *error);
Fence *fence_create_timed(Device *device, Error *error);
void fence_destroy(Device *device, Fence *fence);
bool fence_record(Device *device, Fence *fence, Error *error);
bool fence_wait(Device *device, Fence *fence, int timeout_ms, bool *reached, Error *error);
bool fence_interval(Device *device, Fence *from, Fence *to, double *seconds, Error *error);

bool graph_begin(Device *device, Error *error);
Graph *graph_end(Device *device, Error *error);
bool graph_launch(Device *device, Graph *graph, Error *error);
void graph_destroy(Device *device, Graph *graph);
