/* Counter-based random numbers: the same on every device, whatever the batching. */
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

/* Output number `counter` of the SplitMix64 stream that starts at `seed`. */
PORTABLE uint64_t random_bits(uint64_t seed, uint64_t counter) {
    uint64_t z = seed + (counter + 1) * 0x9e3779b97f4a7c15ULL;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
    return z ^ (z >> 31);
}

/* Uniform in (0, 1), never at either end. */
PORTABLE float random_unit(uint64_t seed, uint64_t counter) {
    return ((float)(uint32_t)(random_bits(seed, counter) >> 41) + 0.5f) * (1.0f / 8388608.0f);
}
