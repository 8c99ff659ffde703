#include "runtime/checkpoint/tensor_writer.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "runtime/checkpoint/checksum.h"

void tensor_writer_release(TensorWriter *writer) {
    if (writer->path)
        close(writer->descriptor);
    json_decref(writer->table);
}

/* Takes the reference to `shape`. */
static bool declare(TensorWriter *writer, const char *name, const char *dtype, json_t *shape,
                    uint64_t size_bytes, Error *error) {
    /* Transformers 4 refuses a file that does not name its framework. */
    if (!writer->table)
        writer->table = json_pack("{s:{s:s}}", "__metadata__", "format", "pt");
    json_int_t begin = (json_int_t)writer->data_bytes;
    writer->data_bytes += size_bytes;
    json_t *entry = json_pack("{s:s, s:o, s:[II]}", "dtype", dtype, "shape", shape, "data_offsets",
                              begin, (json_int_t)writer->data_bytes);
    return json_object_set_new(writer->table, name, entry) == 0 || memory_exhausted(error);
}

bool tensor_writer_declare_f32(TensorWriter *writer, const char *name, int rank,
                               const int64_t *shape, Error *error) {
    json_int_t rows = shape[0], columns = rank == 2 ? shape[1] : 1;
    return declare(writer, name, "F32", json_pack(rank == 2 ? "[II]" : "[I]", rows, columns),
                   rows * columns * sizeof(float), error);
}

bool tensor_writer_declare_bytes(TensorWriter *writer, const char *name, size_t size_bytes,
                                 Error *error) {
    return declare(writer, name, "U8", json_pack("[I]", (json_int_t)size_bytes), size_bytes, error);
}

static bool write_at(TensorWriter *writer, uint64_t offset_bytes, const void *bytes,
                     size_t size_bytes, Error *error) {
    writer->checksum += checksum_piece(offset_bytes, bytes, size_bytes);
    return files_write_at(writer->descriptor, offset_bytes, bytes, size_bytes) ||
           error_set(error, STATUS_FAILED, "cannot write %s: %m", writer->path);
}

bool tensor_writer_open(TensorWriter *writer, const char *path, Error *error) {
    AUTO_FREE char *text = json_write_text(writer->table, JSON_COMPACT, error);
    if (!text)
        return false;
    uint64_t text_bytes = size_round_up(strlen(text), sizeof text_bytes);
    AUTO_FREE char *padded = memory_printf(error, "%-*s", (int)text_bytes, text);
    if (!padded)
        return false;
    if ((writer->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
        return error_set(error, STATUS_FAILED, "cannot write %s: %m", path);
    writer->path = path;
    writer->table_bytes = sizeof text_bytes + text_bytes;
    return write_at(writer, 0, &text_bytes, sizeof text_bytes, error) &&
           write_at(writer, sizeof text_bytes, padded, text_bytes, error);
}

bool tensor_writer_put(TensorWriter *writer, const char *name, uint64_t first_bytes,
                       const void *bytes, size_t size_bytes, Error *error) {
    const json_t *offsets = json_object_get(json_object_get(writer->table, name), "data_offsets");
    uint64_t begin = json_integer_value(json_array_get(offsets, 0));
    return write_at(writer, writer->table_bytes + begin + first_bytes, bytes, size_bytes, error);
}

bool tensor_writer_finish(TensorWriter *writer, Error *error) {
    const char *path = writer->path;
    writer->path = NULL;
    return files_sync_and_close(writer->descriptor) ||
           error_set(error, STATUS_FAILED, "cannot write %s: %m", path);
}
