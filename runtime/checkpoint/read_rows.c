/* Reads part of a stored matrix, whatever its type and strides, into contiguous f32 rows. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/checkpoint/contents.h"
#include "runtime/checkpoint/convert.h"

enum {
    CHUNK_BYTES = 64 << 10, /* converted while still in the cache */
    TILE_COLUMNS = 32,
    TILE_ROWS = 4096,
    TILE_PITCH = TILE_ROWS + 16, /* keeps a tile's columns out of each other's cache sets */
};

typedef struct {
    int64_t size, stride;
} Axis;

typedef struct {
    const WeightFile *file;
    const Tensor *tensor;
    int64_t element_bytes;
    Error *error;
} Reader;

/* Reads the `line.size` elements that lie `line.stride` apart from element `start` on. */
static bool read_line(const Reader *reader, int64_t start, Axis line, float *values) {
    int64_t element_bytes = reader->element_bytes, stride = line.size == 1 ? 1 : line.stride;
    uint64_t offset_bytes = reader->tensor->offset_bytes + start * element_bytes;
    if (reader->tensor->type == STORED_F32 && stride == 1)
        return weight_file_read(reader->file, offset_bytes, line.size * element_bytes, values,
                                reader->error);
    _Alignas(64) char chunk[CHUNK_BYTES];
    int64_t per_chunk = stride == 0 ? 1 : (CHUNK_BYTES / element_bytes - 1) / stride + 1;
    for (int64_t done = 0; done < line.size; done += per_chunk) {
        int64_t count = MIN(per_chunk, line.size - done);
        if (!weight_file_read(reader->file, offset_bytes + done * stride * element_bytes,
                              ((count - 1) * stride + 1) * element_bytes, chunk, reader->error))
            return false;
        for (int64_t i = 1; stride > 1 && i < count; i++)
            memcpy(chunk + i * element_bytes, chunk + i * stride * element_bytes, element_bytes);
        convert_to_f32(reader->tensor->type, chunk, count, values + done);
    }
    return true;
}

static bool read_by_rows(const Reader *reader, int64_t start, Axis down, Axis across, float *rows) {
    if (across.stride == 1 && down.stride == across.size)
        return read_line(reader, start, (Axis){down.size * across.size, 1}, rows);
    for (int64_t row = 0; row < down.size; row++)
        if (!read_line(reader, start + row * down.stride, across, rows + row * across.size))
            return false;
    return true;
}

static void transpose_tile(const float *restrict tile, int64_t row_count, int64_t column_count,
                           float *restrict rows, int64_t width) {
    for (int64_t row = 0; row < row_count; row++)
        for (int64_t column = 0; column < column_count; column++)
            rows[row * width + column] = tile[column * TILE_PITCH + row];
}

/* For a matrix whose columns are what lies together in the file. */
static bool read_by_columns(const Reader *reader, int64_t start, Axis down, Axis across,
                            float *rows) {
    AUTO_FREE float *tile = memory_alloc(TILE_COLUMNS * TILE_PITCH, sizeof *tile, reader->error);
    if (!tile)
        return false;
    for (int64_t left = 0; left < across.size; left += TILE_COLUMNS) {
        int64_t column_count = MIN(TILE_COLUMNS, across.size - left);
        for (int64_t top = 0; top < down.size; top += TILE_ROWS) {
            Axis part = {MIN(TILE_ROWS, down.size - top), down.stride};
            for (int64_t column = 0; column < column_count; column++)
                if (!read_line(reader, start + top * down.stride + (left + column) * across.stride,
                               part, tile + column * TILE_PITCH))
                    return false;
            transpose_tile(tile, part.size, column_count, rows + top * across.size + left,
                           across.size);
        }
    }
    return true;
}

static bool read_rows(const WeightFile *file, const Tensor *tensor, bool transposed, int64_t first,
                      int64_t count, float *rows, Error *error) {
    if (tensor->type == STORED_OTHER)
        return error_set(error, STATUS_INVALID, "its type must be f32, f16, bf16 or f64");
    if (tensor->rank != 1 && tensor->rank != 2)
        return error_set(error, STATUS_INVALID, "has %d dimensions, not 1 or 2", tensor->rank);
    Axis inner = {tensor->shape[tensor->rank - 1], tensor->strides[tensor->rank - 1]};
    Axis outer = tensor->rank == 2 ? (Axis){tensor->shape[0], tensor->strides[0]} : (Axis){1, 0};
    Axis down = transposed ? inner : outer, across = transposed ? outer : inner;
    if (first < 0 || count < 0 || count > down.size - first)
        return error_set(error, STATUS_INVALID,
                         "has %" PRId64 " rows; cannot read %" PRId64 " from row %" PRId64,
                         down.size, count, first);
    if (count == 0 || across.size == 0)
        return true;
    down.size = count;
    Reader reader = {file, tensor, stored_type_bytes(tensor->type), error};
    if (count > 1 && down.stride < across.stride)
        return read_by_columns(&reader, first * down.stride, down, across, rows);
    return read_by_rows(&reader, first * down.stride, down, across, rows);
}

bool checkpoint_read_rows(const Checkpoint *checkpoint, const Tensor *tensor, bool transposed,
                          int64_t first, int64_t count, float *rows, Error *error) {
    const WeightFile *file = &checkpoint->files[tensor->file];
    return (read_rows(file, tensor, transposed, first, count, rows, error) &&
            weight_file_unchanged(file, error)) ||
           error_wrap(error, "%s: tensor %s", file->path, tensor->name);
}
