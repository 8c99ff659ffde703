/* Stored numbers to f32. */
#pragma once

#include "runtime/checkpoint/checkpoint.h"

/* Neither takes STORED_OTHER. */
size_t stored_type_bytes(StoredType type);
/* `stored` is aligned for its type and does not overlap `values`. */
void convert_to_f32(StoredType type, const void *stored, size_t count, float *values);
