/* Vectors of floats, as wide as the instruction set being compiled for. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
enum { LANES = 16, VECTOR_REGISTERS = 32 };
#elif defined(__AVX2__)
enum { LANES = 8, VECTOR_REGISTERS = 16 };
#elif defined(__aarch64__)
enum { LANES = 4, VECTOR_REGISTERS = 32 };
#else
enum { LANES = 4, VECTOR_REGISTERS = 16 };
#endif

enum { LINE_BYTES = 64, LINE_FLOATS = LINE_BYTES / sizeof(float) };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));
typedef float Quad __attribute__((vector_size(4 * sizeof(float))));
typedef int32_t Mask __attribute__((vector_size(sizeof(Vector))));
typedef uint32_t Bits __attribute__((vector_size(sizeof(Vector))));
typedef float UnalignedVector __attribute__((vector_size(sizeof(Vector)), aligned(4), may_alias));

/* For functions whose loops must unroll around constant arguments. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

INLINE Vector vector_of(float value) {
    return value - (Vector){0};
}

INLINE Vector vector_load(const float *from) {
    return *(const UnalignedVector *)from;
}

INLINE void vector_store(float *to, Vector value) {
    *(UnalignedVector *)to = value;
}

/* These two touch only the first `count` floats. */
INLINE Vector vector_load_first(const float *from, int count, float padding) {
    if (count >= LANES)
        return vector_load(from);
    Vector value = vector_of(padding);
    for (int i = 0; i < count; i++)
        value[i] = from[i];
    return value;
}

INLINE void vector_store_first(float *to, int count, Vector value) {
    if (count >= LANES)
        vector_store(to, value);
    else
        for (int i = 0; i < count; i++)
            to[i] = value[i];
}

INLINE void fetch_floats(const float *from, int count) {
    for (int i = 0; i < count; i += LINE_FLOATS)
        __builtin_prefetch(from + i, 0, 2);
}

INLINE Vector vector_choose(Mask mask, Vector if_set, Vector if_clear) {
    return (Vector)((mask & (Mask)if_set) | (~mask & (Mask)if_clear));
}

/* Gives `b` if either is NaN. */
INLINE Vector vector_max(Vector a, Vector b) {
    return vector_choose(a > b, a, b);
}

typedef union {
    Vector whole;
    Quad quads[LANES / 4];
} Quads;

INLINE float vector_sum(Vector value) {
    Quads parts = {value};
    Quad sum = parts.quads[0];
    UNROLL for (int i = 1; i < LANES / 4; i++) {
        sum += parts.quads[i];
    }
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

INLINE float vector_highest(Vector value) {
    float highest = value[0];
    UNROLL for (int i = 1; i < LANES; i++) {
        highest = value[i] > highest ? value[i] : highest;
    }
    return highest;
}

/* For x <= 0. NaN stays NaN, and a result that would be denormal is 0. */
INLINE Vector vector_exp(Vector x) {
    /* x = n ln 2 + r. Adding `rounder` leaves n + 127, the exponent of 2^n, in the low bits. */
    const float rounder = 0x1.8p23f + 127, ln2_high = 0x1.62e4p-1f, ln2_low = 0x1.7f7d1cp-20f;
    Vector shifted = x * (float)M_LOG2E + rounder, n = shifted - rounder;
    Vector r = x - n * ln2_high - n * ln2_low;
    Vector series = r * (1.0f / 5040) + 1.0f / 720;
    series = (((series * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f;
    series = (series * r + 1) * r + 1;
    return vector_choose(x < -87.0f, vector_of(0), series * (Vector)((Bits)shifted << 23));
}
