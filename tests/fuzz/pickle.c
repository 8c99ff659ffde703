/* PyTorch's files. An input that does not start like one of its containers is a bare pickle, and
 * is put into a sound zip with the storages "0" and "1", so that any mutation reaches the pickle's
 * reader. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/weights.h"

#define TORCH "pytorch_model.bin"

static void put_number(FILE *file, uint64_t number, size_t size_bytes) {
    fwrite(&number, 1, size_bytes, file);
}

static void put_record(FILE *file, const char *signature, int zero_bytes) {
    fputs(signature, file);
    while (zero_bytes-- > 0)
        fputc(0, file);
}

static void write_in_zip(const uint8_t *pickle, size_t pickle_bytes) {
    uint8_t storage[1024];
    for (size_t i = 0; i < sizeof storage; i++)
        storage[i] = (uint8_t)(i * i / 7);
    struct {
        const char *name;
        const void *data;
        size_t size_bytes, offset_bytes;
    } entries[] = {{"a/data/0", storage, sizeof storage},
                   {"a/data/1", storage, 48},
                   {"a/data.pkl", pickle, pickle_bytes}};
    char *zip;
    size_t zip_bytes;
    FILE *file = open_memstream(&zip, &zip_bytes);
    assert(file);
    for (int i = 0; i < 3; i++) {
        entries[i].offset_bytes = ftell(file);
        put_record(file, "PK\3\4", 26);
        fwrite(entries[i].data, 1, entries[i].size_bytes, file);
    }
    long directory_offset_bytes = ftell(file);
    for (int i = 0; i < 3; i++) {
        put_record(file, "PK\1\2", 16);
        put_number(file, entries[i].size_bytes, 4);
        put_number(file, entries[i].size_bytes, 4);
        put_number(file, strlen(entries[i].name), 2);
        put_record(file, "", 12);
        put_number(file, entries[i].offset_bytes, 4);
        fputs(entries[i].name, file);
    }
    long directory_bytes = ftell(file) - directory_offset_bytes;
    put_record(file, "PK\5\6", 8);
    put_number(file, directory_bytes, 4);
    put_number(file, directory_offset_bytes, 6);
    fclose(file);
    fuzz_write(TORCH, zip, zip_bytes);
    free(zip);
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    if (size >= 3 && (memcmp(bytes, "PK", 2) == 0 || memcmp(bytes, "\x80\2\x8a", 3) == 0))
        fuzz_write(TORCH, bytes, size);
    else
        write_in_zip(bytes, size);
    return folder_opens();
}
