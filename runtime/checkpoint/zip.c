/* Records are from section 4 of PKWARE's APPNOTE.TXT. */
#include "runtime/checkpoint/zip.h"

#include <string.h>

#include "base/memory.h"
#include "runtime/checkpoint/contents.h"

typedef struct __attribute__((packed)) {
    char signature[4];
    uint16_t version, flags, method;
    uint32_t time, crc, compressed_bytes, size_bytes;
    uint16_t name_bytes, extra_bytes;
} LocalHeader;

typedef struct __attribute__((packed)) {
    char signature[4];
    uint16_t made_by, version, flags, method;
    uint32_t time, crc, compressed_bytes, size_bytes;
    uint16_t name_bytes, extra_bytes, comment_bytes, disk, internal_attributes;
    uint32_t external_attributes, header_offset_bytes;
} DirectoryHeader;

typedef struct __attribute__((packed)) {
    char signature[4];
    uint64_t record_bytes;
    uint16_t made_by, version;
    uint32_t disk, directory_disk;
    uint64_t disk_entries, entries, directory_bytes, directory_offset_bytes;
} Zip64End;

/* The last bytes of the file. The locator is there only if a Zip64End is. */
typedef struct __attribute__((packed)) {
    struct __attribute__((packed)) {
        char signature[4];
        uint32_t disk;
        uint64_t end_offset_bytes;
        uint32_t disks;
    } locator;
    char signature[4];
    uint16_t disk, directory_disk, disk_entries, entries;
    uint32_t directory_bytes, directory_offset_bytes;
    uint16_t comment_bytes;
} Tail;

enum { ZIP64_EXTRA_ID = 1, FLAG_ENCRYPTED = 1 };

typedef struct {
    const char *at;
    size_t left_bytes;
} Cursor;

static bool split(Cursor *cursor, size_t size_bytes, Cursor *part) {
    if (size_bytes > cursor->left_bytes)
        return false;
    *part = (Cursor){cursor->at, size_bytes};
    cursor->at += size_bytes;
    cursor->left_bytes -= size_bytes;
    return true;
}

static bool take(Cursor *cursor, size_t size_bytes, void *bytes) {
    Cursor part;
    if (!split(cursor, size_bytes, &part))
        return false;
    memcpy(bytes, part.at, size_bytes);
    return true;
}

static bool is_record(const char *signature, const char *expected) {
    return memcmp(signature, expected, 4) == 0;
}

static bool damaged(Error *error) {
    return error_set(error, STATUS_INVALID, "the zip directory is damaged");
}

static bool find_directory(const WeightFile *file, Extent *directory, Error *error) {
    Tail tail = {0};
    if (file->size_bytes >= sizeof tail &&
        !weight_file_read(file, file->size_bytes - sizeof tail, sizeof tail, &tail, error))
        return false;
    if (!is_record(tail.signature, "PK\5\6"))
        return error_set(error, STATUS_INVALID,
                         "the file is cut short or damaged: it does not end in a zip directory");
    *directory = (Extent){tail.directory_offset_bytes, tail.directory_bytes};
    if (!is_record(tail.locator.signature, "PK\6\7"))
        return true;
    Zip64End end;
    if (!weight_file_read(file, tail.locator.end_offset_bytes, sizeof end, &end, error))
        return false;
    *directory = (Extent){end.directory_offset_bytes, end.directory_bytes};
    return is_record(end.signature, "PK\6\6") || damaged(error);
}

static Cursor find_zip64_extra(Cursor extras) {
    uint16_t id, size_bytes;
    Cursor extra;
    while (take(&extras, sizeof id, &id) && take(&extras, sizeof size_bytes, &size_bytes) &&
           split(&extras, size_bytes, &extra))
        if (id == ZIP64_EXTRA_ID)
            return extra;
    return (Cursor){0};
}

/* The zip64 extra holds, in order, only the fields that overflowed. */
static bool widen(uint32_t field, Cursor *zip64, uint64_t *value) {
    *value = field;
    return field != UINT32_MAX || take(zip64, sizeof *value, value);
}

/* Only the local header knows how much padding comes before the data. */
static bool locate_data(const WeightFile *file, const DirectoryHeader *header, Cursor extras,
                        Extent *data, Error *error) {
    Cursor zip64 = find_zip64_extra(extras);
    uint64_t compressed_bytes, header_offset_bytes;
    if (!widen(header->size_bytes, &zip64, &data->size_bytes) ||
        !widen(header->compressed_bytes, &zip64, &compressed_bytes) ||
        !widen(header->header_offset_bytes, &zip64, &header_offset_bytes) ||
        compressed_bytes != data->size_bytes)
        return damaged(error);
    LocalHeader local;
    if (!weight_file_read(file, header_offset_bytes, sizeof local, &local, error))
        return false;
    data->offset_bytes = header_offset_bytes + sizeof local + local.name_bytes + local.extra_bytes;
    return is_record(local.signature, "PK\3\4") || damaged(error);
}

static bool list_entry(const WeightFile *file, Cursor *directory, Extents *entries, Error *error) {
    DirectoryHeader header;
    char name[2 * MAX_NAME_BYTES] = "";
    Cursor extras, comment;
    if (!take(directory, sizeof header, &header) || !is_record(header.signature, "PK\1\2") ||
        header.name_bytes >= sizeof name || !take(directory, header.name_bytes, name) ||
        !split(directory, header.extra_bytes, &extras) ||
        !split(directory, header.comment_bytes, &comment))
        return damaged(error);
    if (header.method != 0 || header.flags & FLAG_ENCRYPTED)
        return error_set(error, STATUS_INVALID,
                         "zip entry %.200s is compressed or encrypted; torch.save does neither",
                         name);
    const char *slash = strchr(name, '/');
    Extent data;
    return locate_data(file, &header, extras, &data, error) &&
           extents_put(entries, file, slash ? slash + 1 : name, data, error);
}

bool zip_list(const WeightFile *file, Extents *entries, Error *error) {
    Extent extent;
    if (!find_directory(file, &extent, error))
        return false;
    if (extent.size_bytes > MAX_TABLE_BYTES)
        return error_set(error, STATUS_INVALID, "the zip directory is over %d bytes",
                         MAX_TABLE_BYTES);
    AUTO_FREE char *bytes = memory_alloc(extent.size_bytes, 1, error);
    if (!bytes || !weight_file_read(file, extent.offset_bytes, extent.size_bytes, bytes, error))
        return false;
    for (Cursor directory = {bytes, extent.size_bytes}; directory.left_bytes > 0;)
        if (!list_entry(file, &directory, entries, error))
            return false;
    return true;
}
