#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

bool files_failed(const char *verb, const char *path, Error *error) {
    bool mistake = errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EACCES ||
                   errno == ELOOP || errno == ENAMETOOLONG;
    return error_set(error, mistake ? STATUS_INVALID : STATUS_FAILED, "cannot %s %s: %m", verb,
                     path);
}

bool files_exist(const char *path, bool *exists, Error *error) {
    *exists = access(path, F_OK) == 0;
    return *exists || errno == ENOENT || errno == ENOTDIR || files_failed("read", path, error);
}

int files_open_regular(const char *path, uint64_t *size_bytes, Error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for ever. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    if (descriptor < 0 || fstat(descriptor, &info) != 0) {
        files_failed("read", path, error);
    } else if (!S_ISREG(info.st_mode)) {
        error_format(error, STATUS_INVALID, "%s is not a regular file", path);
    } else {
        *size_bytes = info.st_size;
        return descriptor;
    }
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

char *files_read(const char *path, size_t most_bytes, size_t *size_bytes, Error *error) {
    uint64_t size;
    int descriptor = files_open_regular(path, &size, error);
    if (descriptor < 0)
        return NULL;
    char *text = NULL;
    if (size > most_bytes) {
        error_format(error, STATUS_INVALID, "%s has %s, and the limit is %s", path,
                     size_text(size).text, size_text(most_bytes).text);
    } else if ((text = memory_alloc(size + 1, 1, error)) &&
               !files_read_at(descriptor, 0, text, size)) {
        files_failed("read", path, error);
        free(text);
        text = NULL;
    }
    close(descriptor);
    *size_bytes = size;
    return text;
}

bool files_make_parents(const char *path, Error *error) {
    AUTO_FREE char *parent = memory_printf(error, "%s", path);
    if (!parent)
        return false;
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(parent, 0777) != 0 && errno != EEXIST)
            return error_set(error, STATUS_FAILED, "cannot write %s: %m", parent);
        *slash = '/';
    }
    return true;
}

void files_try_to_write(const char *path, const char *text) {
    Error ignored;
    AUTO_FREE char *temporary =
        path && text ? memory_printf(&ignored, "%s.%d", path, gettid()) : NULL;
    FILE *file = temporary && files_make_parents(path, &ignored) ? fopen(temporary, "wxe") : NULL;
    if (!file)
        return;
    bool written = fputs(text, file) >= 0;
    if (fclose(file) != 0 || !written || rename(temporary, path) != 0)
        unlink(temporary);
}

bool files_read_at(int descriptor, uint64_t offset_bytes, void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t got = pread(descriptor, (char *)bytes + done, size_bytes - done,
                            (off_t)(offset_bytes + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        done += got < 0 ? 0 : got;
    }
    return true;
}

bool files_write_at(int descriptor, uint64_t offset_bytes, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size_bytes - done,
                                 (off_t)(offset_bytes + done));
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : written;
    }
    return true;
}

bool files_sync_and_close(int descriptor) {
    /* EINVAL is from a file system that has nothing to flush. */
    int failure = fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
    if (close(descriptor) != 0 && !failure)
        failure = errno;
    errno = failure;
    return !failure;
}
