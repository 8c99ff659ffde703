#include "runtime/checkpoint/weight_file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are read as they are stored");

static const char LFS_POINTER[] = "version https://git-lfs";

bool weight_file_open(WeightFile *file, char *path, Error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for ever. */
    *file = (WeightFile){.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat info;
    if (file->descriptor < 0 || fstat(file->descriptor, &info) != 0)
        return error_set(error, STATUS_INVALID, "cannot open: %m");
    if (!S_ISREG(info.st_mode))
        return error_set(error, STATUS_INVALID, "not a regular file");
    file->size_bytes = info.st_size;
    file->modified = info.st_mtim;
    if (file->size_bytes == 0)
        return error_set(error, STATUS_INVALID, "the file is empty");
    if (!weight_file_read(file, 0, MIN(sizeof file->start, file->size_bytes), file->start, error))
        return false;
    if (weight_file_starts_with(file, LFS_POINTER, sizeof LFS_POINTER - 1))
        return error_set(error, STATUS_INVALID,
                         "this is a Git LFS pointer, not the weights; run `git lfs pull`");
    return true;
}

void weight_file_close(WeightFile *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->path);
}

bool weight_file_holds(const WeightFile *file, uint64_t offset_bytes, uint64_t size_bytes,
                       Error *error) {
    if (offset_bytes <= file->size_bytes && size_bytes <= file->size_bytes - offset_bytes)
        return true;
    return error_set(error, STATUS_INVALID,
                     "the file is cut short: it ends at byte %" PRIu64 ", but should hold %" PRIu64
                     " bytes from byte %" PRIu64,
                     file->size_bytes, size_bytes, offset_bytes);
}

static bool changed(Error *error) {
    return error_set(error, STATUS_FAILED,
                     "the file was changed while in use; load the model again");
}

bool weight_file_read(const WeightFile *file, uint64_t offset_bytes, size_t size_bytes, void *bytes,
                      Error *error) {
    if (!weight_file_holds(file, offset_bytes, size_bytes, error))
        return false;
    if (files_read_at(file->descriptor, offset_bytes, bytes, size_bytes))
        return true;
    return errno == ENODATA ? changed(error) : error_set(error, STATUS_FAILED, "cannot read: %m");
}

/* Not by st_ctim, which also moves when the file is renamed, removed or replaced by another. */
bool weight_file_unchanged(const WeightFile *file, Error *error) {
    struct stat info;
    if (fstat(file->descriptor, &info) != 0)
        return error_set(error, STATUS_FAILED, "cannot read: %m");
    return ((uint64_t)info.st_size == file->size_bytes &&
            info.st_mtim.tv_sec == file->modified.tv_sec &&
            info.st_mtim.tv_nsec == file->modified.tv_nsec) ||
           changed(error);
}

bool weight_file_starts_with(const WeightFile *file, const char *magic, size_t magic_bytes) {
    assert(magic_bytes <= sizeof file->start);
    return magic_bytes <= file->size_bytes && memcmp(file->start, magic, magic_bytes) == 0;
}
