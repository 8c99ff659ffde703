#include "tests/checkpoint/builder.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/memory.h"

void put_bytes(Bytes *bytes, const void *data, size_t size) {
    Error error;
    if (!memory_reserve(&bytes->at, &bytes->capacity, bytes->size + size + 1, 1, &error))
        ck_abort_msg("%s", error.message);
    memcpy(bytes->at + bytes->size, data, size);
    bytes->size += size;
}

void put_number(Bytes *bytes, uint64_t number, size_t size) {
    put_bytes(bytes, &number, size);
}

static void put_string(Bytes *pickle, const char *text) {
    put_literal(pickle, "X");
    put_number(pickle, strlen(text), 4);
    put_bytes(pickle, text, strlen(text));
}

static void put_integer(Bytes *pickle, int64_t integer) {
    put_literal(pickle, "\x8a\x08");
    put_number(pickle, integer, 8);
}

static void put_pair(Bytes *pickle, const int64_t pair[2]) {
    put_integer(pickle, pair[0]);
    put_integer(pickle, pair[1]);
    put_literal(pickle, "\x86");
}

void put_state_dict(Bytes *pickle, const ViewSpec *views, size_t count) {
    put_literal(pickle, "\x80\2}(");
    for (const ViewSpec *view = views; view < views + count; view++) {
        put_string(pickle, view->name);
        put_literal(pickle, "ctorch._utils\n_rebuild_tensor_v2\n((");
        put_string(pickle, "storage");
        put_literal(pickle, "ctorch\n");
        put_bytes(pickle, view->storage_class, strlen(view->storage_class));
        put_literal(pickle, "\n");
        put_string(pickle, view->key);
        put_string(pickle, "cuda:1");
        put_integer(pickle, view->storage_elements);
        put_literal(pickle, "tQ");
        put_integer(pickle, view->offset);
        put_pair(pickle, view->shape);
        put_pair(pickle, view->strides);
        put_literal(pickle, "\x89NtR");
    }
    put_literal(pickle, "u.");
}

static void put_directory_header(Bytes *directory, const ZipEntry *entry, uint64_t offset_bytes) {
    uint64_t size_bytes = entry->hole_bytes + entry->size_bytes;
    uint64_t fields[] = {size_bytes, size_bytes, offset_bytes};
    Bytes wide = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put_number(&wide, fields[i], fields[i] >= UINT32_MAX ? 8 : 0);
    put_literal(directory, "PK\1\2\0\0\0\0\0\0");
    put_number(directory, entry->method, 2);
    put_number(directory, 0, 8); /* time, CRC */
    put_number(directory, MIN(size_bytes, UINT32_MAX), 4);
    put_number(directory, MIN(size_bytes, UINT32_MAX), 4);
    put_number(directory, strlen(entry->name), 2);
    put_number(directory, 4 + wide.size, 4); /* extra's and comment's lengths */
    put_number(directory, 0, 8);             /* disk, attributes */
    put_number(directory, MIN(offset_bytes, UINT32_MAX), 4);
    put_bytes(directory, entry->name, strlen(entry->name));
    put_number(directory, 1, 2);
    put_number(directory, wide.size, 2);
    put_bytes(directory, wide.at, wide.size);
    free(wide.at);
}

static void put_zip_end(Bytes *directory, size_t count, uint64_t offset_bytes) {
    uint64_t size_bytes = directory->size;
    if (offset_bytes >= UINT32_MAX) {
        put_literal(directory, "PK\6\6\x2c\0\0\0\0\0\0\0\x2d\0\x2d\0\0\0\0\0\0\0\0\0");
        uint64_t fields[] = {count, count, size_bytes, offset_bytes};
        put_bytes(directory, fields, sizeof fields);
        put_literal(directory, "PK\6\7\0\0\0\0");
        put_number(directory, offset_bytes + size_bytes, 8);
        put_number(directory, 1, 4);
    }
    put_literal(directory, "PK\5\6\0\0\0\0");
    put_number(directory, count, 2);
    put_number(directory, count, 2);
    put_number(directory, size_bytes, 4);
    put_number(directory, MIN(offset_bytes, UINT32_MAX), 4);
    put_number(directory, 0, 2);
}

static void write_all(FILE *file, const void *data, size_t size) {
    ck_assert_uint_eq(fwrite(data, 1, size, file), size);
}

void write_zip(const ZipEntry *entries, size_t count) {
    FILE *file = fopen(TORCH, "w");
    ck_assert_ptr_nonnull(file);
    Bytes directory = {0};
    for (const ZipEntry *entry = entries; entry < entries + count; entry++) {
        put_directory_header(&directory, entry, ftello(file));
        char local[30] = {'P', 'K', 3, 4, [26] = (char)strlen(entry->name)};
        write_all(file, local, sizeof local);
        write_all(file, entry->name, strlen(entry->name));
        ck_assert_int_eq(fseeko(file, entry->hole_bytes, SEEK_CUR), 0);
        write_all(file, entry->data, entry->size_bytes);
    }
    put_zip_end(&directory, count, ftello(file));
    write_all(file, directory.at, directory.size);
    ck_assert_int_eq(fclose(file), 0);
    free(directory.at);
}

void write_views(const ViewSpec *views, size_t count, const void *storage, size_t storage_bytes) {
    Bytes pickle = {0};
    put_state_dict(&pickle, views, count);
    ZipEntry entries[] = {{"a/data.pkl", pickle.at, pickle.size},
                          {"a/data/0", storage, storage_bytes}};
    write_zip(entries, COUNT_OF(entries));
    free(pickle.at);
}

void write_safetensors(const char *path, const char *header, size_t data_bytes) {
    Bytes file = {0};
    put_number(&file, strlen(header), 8);
    put_bytes(&file, header, strlen(header));
    for (size_t i = 0; i < data_bytes; i++)
        put_number(&file, 0, 1);
    scratch_write(path, file.at, file.size);
    free(file.at);
}

Checkpoint *open_folder(const char *folder, Error *error) {
    Repository *repository = repository_open(folder, NULL, error);
    assert_ok(repository, *error);
    Checkpoint *checkpoint = checkpoint_open(repository, error);
    repository_close(repository);
    return checkpoint;
}
