#include "runtime/hub/repository.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

struct Repository {
    char *name;
};

Repository *repository_open(const char *model, const Reporter *reporter, Error *error) {
    (void)reporter;
    struct stat info;
    if (stat(model, &info) != 0 || !S_ISDIR(info.st_mode)) {
        error_format(error, STATUS_INVALID, "%s: no such folder", model);
        return NULL;
    }
    Repository *repository = memory_alloc(1, sizeof *repository, error);
    if (repository && (repository->name = memory_printf(error, "%s", model)))
        return repository;
    repository_close(repository);
    return NULL;
}

void repository_close(Repository *repository) {
    if (!repository)
        return;
    free(repository->name);
    free(repository);
}

const char *repository_name(const Repository *repository) {
    return repository->name;
}

bool repository_find(Repository *repository, const char *file, char **path, Error *error) {
    *path = memory_printf(error, "%s/%s", repository->name, file);
    if (!*path)
        return false;
    struct stat info;
    if (lstat(*path, &info) != 0 && errno == ENOENT) {
        free(*path);
        *path = NULL;
    }
    return true;
}

bool repository_is_file_name(const char *file) {
    return file[0] && file[0] != '.' && !strchr(file, '/');
}

const char *repository_absence_note(const Repository *repository) {
    (void)repository;
    return "";
}
