#include "tests/tokenizer/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "tests/support/test.h"

static char *folder;

static char *join(const char *parent, const char *name) {
    Error error;
    char *path = memory_printf(&error, "%s/%s", parent, name);
    assert_ok(path, error);
    return path;
}

void folder_create(void) {
    folder = join(P_tmpdir, "layerspan-tokenizer-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void folder_remove(void) {
    ck_assert_int_eq(nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS), 0);
    free(folder);
}

void folder_write(const char *name, const char *contents, size_t bytes) {
    AUTO_FREE char *path = join(folder, name);
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(contents, 1, bytes, file), bytes);
    ck_assert_int_eq(fclose(file), 0);
}

void folder_write_json(const char *name, const json_t *value, size_t dump_flags) {
    AUTO_FREE char *path = join(folder, name);
    ck_assert_int_eq(json_dump_file(value, path, dump_flags), 0);
}

void folder_make_pipe(const char *name) {
    AUTO_FREE char *path = join(folder, name);
    ck_assert_int_eq(mkfifo(path, 0600), 0);
}

void folder_copy(const char *fixture_file) {
    size_t bytes;
    AUTO_FREE char *contents = fixture_bytes(fixture_file, &bytes);
    folder_write(basename(fixture_file), contents, bytes);
}

static Tokenizer *open_path(const char *path, const char *default_class, Error *error) {
    Repository *repository = repository_open(path, &(Reporter){0}, error);
    assert_ok(repository, *error);
    Tokenizer *tokenizer = tokenizer_open(repository, default_class, error);
    repository_close(repository);
    return tokenizer;
}

Tokenizer *folder_open(const char *default_class, Error *error) {
    return open_path(folder, default_class, error);
}

char *fixture_bytes(const char *fixture_file, size_t *bytes) {
    Error error;
    AUTO_FREE char *path = join(FIXTURES, fixture_file);
    char *contents = files_read(path, SIZE_MAX, bytes, &error);
    assert_ok(contents, error);
    return contents;
}

json_t *fixture_json(const char *fixture_file) {
    Error error;
    AUTO_FREE char *path = join(FIXTURES, fixture_file);
    json_t *root = json_read_object(path, &error);
    assert_ok(root, error);
    return root;
}

Tokenizer *fixture_open(const char *family, const char *default_class) {
    Error error;
    AUTO_FREE char *path = join(FIXTURES, family);
    Tokenizer *tokenizer = open_path(path, default_class, &error);
    assert_ok(tokenizer, error);
    return tokenizer;
}
