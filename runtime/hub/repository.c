#include "runtime/hub/repository.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "runtime/hub/snapshot.h"

enum { MAX_ID_PART_BYTES = 96 };

/* Safe in a path and in a URL as they are. */
static const char NAME_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

struct Repository {
    char *name;
    Snapshot *snapshot; /* NULL for a folder */
};

/* The length of the owner or name at the start of `text`, or 0. */
static size_t id_part_length(const char *text) {
    size_t length = strspn(text, NAME_CHARACTERS);
    bool valid = length > 0 && length <= MAX_ID_PART_BYTES && !strchr(".-", text[0]) &&
                 !strchr(".-", text[length - 1]);
    return valid ? length : 0;
}

/* NAME or OWNER/NAME, by the rules of huggingface_hub. */
static bool is_hub_id(const char *model) {
    size_t first = id_part_length(model);
    const char *name = first > 0 && model[first] == '/' ? model + first + 1 : model;
    size_t length = id_part_length(name);
    return length > 0 && !name[length] && !strstr(model, "--") && !strstr(model, "..");
}

/* "models/nlb" has the form of a hub id, but beside a folder "models" it is a mistyped path. */
static bool owner_is_folder(const char *id) {
    char owner[MAX_ID_PART_BYTES + 1] = "";
    memcpy(owner, id, id_part_length(id));
    struct stat info;
    return stat(owner, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool locate(Repository *repository, const Reporter *reporter, Error *error) {
    const char *model = repository->name;
    struct stat info;
    if (stat(model, &info) == 0)
        return S_ISDIR(info.st_mode) ||
               error_set(error, STATUS_INVALID,
                         "is a file; give the folder that holds config.json");
    if (errno != ENOENT && errno != ENOTDIR)
        return error_set(error, STATUS_INVALID, "%s", strerror(errno));
    if (!is_hub_id(model))
        return error_set(error, STATUS_INVALID, "no such folder, and not a hub id like OWNER/NAME");
    repository->snapshot = snapshot_open(model, !owner_is_folder(model), reporter, error);
    return repository->snapshot;
}

Repository *repository_open(const char *model, const Reporter *reporter, Error *error) {
    Repository *repository = memory_alloc(1, sizeof *repository, error);
    if (repository && (repository->name = memory_printf(error, "%s", model)) &&
        locate(repository, reporter, error))
        return repository;
    error_format_context(error, "model %.400s", model);
    repository_close(repository);
    return NULL;
}

void repository_close(Repository *repository) {
    if (!repository)
        return;
    snapshot_close(repository->snapshot);
    free(repository->name);
    free(repository);
}

const char *repository_name(const Repository *repository) {
    return repository->name;
}

bool repository_is_file_name(const char *file) {
    size_t length = strspn(file, NAME_CHARACTERS);
    return length > 0 && length <= NAME_MAX && !file[length] && file[0] != '.';
}

const char *repository_absence_note(const Repository *repository) {
    bool offline = repository->snapshot && snapshot_is_offline(repository->snapshot);
    return offline ? " (HF_HUB_OFFLINE is set, so only the cache was searched)" : "";
}

/* A broken link is an error and not an absence, which could silently change the results. */
static bool find_in_folder(const char *folder, const char *file, char **path, Error *error) {
    AUTO_FREE char *candidate = memory_printf(error, "%s/%s", folder, file);
    struct stat info;
    if (!candidate)
        return false;
    if (lstat(candidate, &info) != 0 && errno == ENOENT)
        return true;
    if (stat(candidate, &info) != 0)
        return error_set(error, STATUS_INVALID, "%s",
                         errno == ENOENT ? "a link to a missing file" : strerror(errno));
    if (!S_ISREG(info.st_mode))
        return error_set(error, STATUS_INVALID, "not a regular file");
    *path = candidate;
    candidate = NULL;
    return true;
}

bool repository_find(Repository *repository, const char *file, char **path, Error *error) {
    *path = NULL;
    if (!repository_is_file_name(file))
        return error_set(error, STATUS_INVALID, "\"%.200s\" is not a plain file name", file);
    bool ok = repository->snapshot ? snapshot_find(repository->snapshot, file, path, error)
                                   : find_in_folder(repository->name, file, path, error);
    return ok || error_wrap(error, "%s/%s", repository->name, file);
}
