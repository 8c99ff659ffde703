#include "tests/hub/scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[PATH_MAX];

void scratch_enter(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/layerspan-test-XXXXXX", parent ? parent : P_tmpdir);
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void scratch_leave(void) {
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert_int_eq(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

void scratch_write(const char *path, const void *bytes, size_t size_bytes) {
    char parent[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0777);
    }
    unlink(path); /* some file systems flush a file that is truncated and written again */
    FILE *file = fopen(path, "w");
    ck_assert_msg(file, "cannot write %s", path);
    ck_assert_uint_eq(fwrite(bytes, 1, size_bytes, file), size_bytes);
    ck_assert_int_eq(fclose(file), 0);
}

void scratch_write_text(const char *path, const char *text) {
    scratch_write(path, text, strlen(text));
}

char *scratch_read(const char *path, size_t *size_bytes) {
    FILE *file = fopen(path, "r");
    struct stat info;
    ck_assert_msg(file && fstat(fileno(file), &info) == 0, "cannot read %s", path);
    char *bytes = calloc(info.st_size + 1, 1);
    ck_assert_ptr_nonnull(bytes);
    ck_assert_uint_eq(fread(bytes, 1, info.st_size, file), info.st_size);
    fclose(file);
    if (size_bytes)
        *size_bytes = info.st_size;
    return bytes;
}

bool scratch_exists(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0;
}
