/* What the CUDA module tells tests about its kernels, on a real GPU as on a simulated one. */
#pragma once

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One warp's use of the assembly wrappers, on row-major matrices of a 16-bit dtype. */
typedef struct {
    uint16_t a[16][16], b[16][16];
    uint16_t loaded[32][4][2];     /* [lane][matrix] ldmatrix of a, where lane i names its 16 bytes
                                    * number i */
    uint16_t transposed[32][4][2]; /* the same with .trans */
    float sums[16][16];            /* a x b is added to it */
    float powers[32];              /* each becomes 2 to its power, as softmax works that out */
} FragmentProbe;

/* The same for int8. */
typedef struct {
    int8_t a[16][32], b[8][32];
    int32_t sums[16][8];     /* a x b' is added to it */
    uint16_t widened[8][32]; /* b as f16 */
} Int8Probe;

typedef struct {
    /* A variant is a kernel or a way to call cuBLASLt. They are numbered from 0; NULL past the
     * last. */
    const char *(*variant_name)(int index);
    /* In this process so far. Recording a graph counts, and replaying it does not. */
    uint64_t (*variant_launches)(int index);
    /* Queues the probe, which is in device memory. */
    bool (*probe_fragments)(Device *device, Dtype dtype, FragmentProbe *probe, Error *error);
    bool (*probe_int8)(Device *device, Int8Probe *probe, Error *error);
} CudaInspection;

/* The name of the `const CudaInspection` that the CUDA module exports. */
#define CUDA_INSPECTION_SYMBOL "layerspan_cuda_inspection"

#ifdef __cplusplus
}
#endif
