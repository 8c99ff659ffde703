/* Safetensors files. An input is a whole file; or a header on one line and then the data, which
 * gets the right length put before it; or "index" and then an index of the shards "one" and "two".
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/weights.h"

#define WHOLE "model.safetensors"

static void write_with_length(const char *name, const void *bytes, size_t size) {
    const char *line_end = memchr(bytes, '\n', size);
    uint64_t header_bytes = line_end ? (size_t)(line_end + 1 - (const char *)bytes) : size;
    char *file = malloc(sizeof header_bytes + size);
    assert(file);
    memcpy(file, &header_bytes, sizeof header_bytes);
    memcpy(file + sizeof header_bytes, bytes, size);
    fuzz_write(name, file, sizeof header_bytes + size);
    free(file);
}

static void write_shard(const char *name, char tensor) {
    char text[] = "{\"?\":{\"dtype\":\"F16\",\"shape\":[2,2],\"data_offsets\":[0,8]}}\n12345678";
    text[2] = tensor;
    write_with_length(name, text, sizeof text - 1);
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    if (size >= 5 && memcmp(bytes, "index", 5) == 0) {
        remove(fuzz_write(WHOLE, "", 0));
        write_shard("one", 'a');
        write_shard("two", 'b');
        write_shard("again", 'a');
        fuzz_write(WHOLE ".index.json", bytes + 5, size - 5);
    } else if (size > 0 && bytes[0] == '{') {
        write_with_length(WHOLE, bytes, size);
    } else {
        fuzz_write(WHOLE, bytes, size);
    }
    return folder_opens();
}
