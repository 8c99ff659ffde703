#include "runtime/checkpoint/pickle_input.h"

#include <string.h>
#include <sys/param.h>

#include "runtime/checkpoint/contents.h"

bool pickle_input_holds(const PickleInput *input, size_t size_bytes, Error *error) {
    if (input->position_bytes - input->start_bytes + size_bytes > MAX_TABLE_BYTES)
        return error_set(error, STATUS_INVALID, "the pickle is over %d bytes", MAX_TABLE_BYTES);
    return weight_file_holds(input->file, input->position_bytes, size_bytes, error);
}

bool pickle_input_take(PickleInput *input, size_t size_bytes, void *bytes, Error *error) {
    if (!pickle_input_holds(input, size_bytes, error))
        return false;
    uint64_t position = input->position_bytes;
    input->position_bytes += size_bytes;
    if (size_bytes > sizeof input->window)
        return weight_file_read(input->file, position, size_bytes, bytes, error);
    if (input->position_bytes > input->window_end_bytes) {
        size_t window_bytes = MIN(sizeof input->window, input->file->size_bytes - position);
        if (!weight_file_read(input->file, position, window_bytes, input->window, error))
            return false;
        input->window_start_bytes = position;
        input->window_end_bytes = position + window_bytes;
    }
    memcpy(bytes, input->window + (position - input->window_start_bytes), size_bytes);
    return true;
}
