#include "runtime/checkpoint/convert.h"

#include <assert.h>
#include <string.h>

size_t stored_type_bytes(StoredType type) {
    static const size_t BYTES[] = {
        [STORED_F32] = 4, [STORED_F16] = 2, [STORED_BF16] = 2, [STORED_F64] = 8};
    assert(type != STORED_OTHER);
    return BYTES[type];
}

typedef union {
    int32_t bits;
    uint32_t unsigned_bits;
    float value;
} Word;

/* Masks in place of branches, so that the loop vectorises. No step makes a subnormal f32, so the
 * thread's flush-to-zero mode does not matter. */
static float widen_f16(uint16_t half) {
    const int32_t rebias = (127 - 15) << 23;
    int32_t magnitude = half & 0x7fff;
    int32_t is_subnormal = -(magnitude < 0x0400), is_special = -(magnitude >= 0x7c00);
    int32_t normal = (magnitude << 13) + rebias + (is_special & rebias);
    Word word = {.value = (float)magnitude * 0x1p-24f};
    word.bits = (word.bits & is_subnormal) | (normal & ~is_subnormal);
    word.unsigned_bits |= (uint32_t)(half & 0x8000) << 16;
    return word.value;
}

void convert_to_f32(StoredType type, const void *stored, size_t count, float *values) {
    const uint16_t *halves = stored;
    const double *doubles = stored;
    if (type == STORED_F16)
        for (size_t i = 0; i < count; i++)
            values[i] = widen_f16(halves[i]);
    else if (type == STORED_BF16)
        for (size_t i = 0; i < count; i++)
            values[i] = (Word){.unsigned_bits = (uint32_t)halves[i] << 16}.value;
    else if (type == STORED_F64)
        for (size_t i = 0; i < count; i++)
            values[i] = (float)doubles[i];
    else
        memcpy(values, stored, count * sizeof *values);
}
