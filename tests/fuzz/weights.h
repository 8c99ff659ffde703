/* What the two targets for weight files share. */
#pragma once

#include <assert.h>
#include <string.h>

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/convert.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_COMPARED = 256 };

static inline float stored_value(const Checkpoint *checkpoint, const Tensor *tensor, int64_t row,
                                 int64_t column) {
    int64_t element = row * tensor->strides[0] + column * tensor->strides[tensor->rank - 1];
    size_t size_bytes = stored_type_bytes(tensor->type);
    Error error;
    double stored;
    float value;
    bool inside =
        weight_file_read(checkpoint_file(checkpoint, tensor),
                         tensor->offset_bytes + element * size_bytes, size_bytes, &stored, &error);
    assert(inside);
    convert_to_f32(tensor->type, &stored, 1, &value);
    return value;
}

/* Reads the last rows at once, and their corners one by one. */
static inline void check_rows(const Checkpoint *checkpoint, const Tensor *tensor, bool transposed) {
    int64_t shape[] = {tensor->rank == 2 ? tensor->shape[0] : 1, tensor->shape[tensor->rank - 1]};
    int64_t height = shape[transposed], width = shape[!transposed];
    if (height == 0 || width == 0 || width > MOST_COMPARED)
        return;
    int64_t count = height < MOST_COMPARED / width ? height : MOST_COMPARED / width;
    float rows[MOST_COMPARED];
    Error error;
    bool read =
        checkpoint_read_rows(checkpoint, tensor, transposed, height - count, count, rows, &error);
    assert(read);
    for (int corner = 0; corner < 4; corner++) {
        int64_t row = corner / 2 * (count - 1), column = corner % 2 * (width - 1);
        int64_t place[] = {height - count + row, column};
        float value = stored_value(checkpoint, tensor, place[transposed], place[!transposed]);
        assert(memcmp((const char *)&value, (const char *)&rows[row * width + column], 4) == 0);
    }
}

/* Whatever opens must be readable. */
static inline bool folder_opens(void) {
    Error error;
    Repository *repository = repository_open(fuzz_folder(), NULL, &error);
    assert(repository);
    Checkpoint *checkpoint = checkpoint_open(repository, &error);
    repository_close(repository);
    if (!checkpoint) {
        assert(error.status == STATUS_INVALID);
        return fuzz_refused(error.message);
    }
    for (size_t i = 0; i < checkpoint_count(checkpoint); i++) {
        const Tensor *tensor = checkpoint_tensors(checkpoint) + i;
        assert(checkpoint_find(checkpoint, tensor->name) == tensor);
        if (i < 4 && tensor->type != STORED_OTHER && (tensor->rank == 1 || tensor->rank == 2))
            check_rows(checkpoint, tensor, i % 2);
    }
    checkpoint_close(checkpoint);
    return true;
}
