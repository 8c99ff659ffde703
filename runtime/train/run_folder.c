/* Claims a run's folder, and tidies it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "runtime/hub/adapter_config.h"
#include "runtime/train/run_folder_internal.h"

bool run_folder_cannot_write(const RunFolder *folder, const char *name, Error *error) {
    return error_set(error, STATUS_FAILED, "cannot write %s/%s: %m", folder->path, name);
}

const char *run_folder_path(const RunFolder *folder) {
    return folder->path;
}

bool run_folder_has_checkpoint(const RunFolder *folder) {
    return folder->had_checkpoint;
}

bool run_folder_find(const RunFolder *folder, const char *name, bool *found, Error *error) {
    *found = fstatat(folder->descriptor, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
    return *found || errno == ENOENT || files_failed("read", name, error);
}

/* Never through a link, since what lies there may be deleted. */
static int open_inner(const RunFolder *folder, const char *name) {
    return openat(folder->descriptor, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool run_folder_sync(const RunFolder *folder, const char *name, Error *error) {
    int descriptor = open_inner(folder, name);
    return (descriptor >= 0 && files_sync_and_close(descriptor)) ||
           run_folder_cannot_write(folder, name, error);
}

static int is_content(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
           strcmp(entry->d_name, "lost+found") != 0;
}

/* Counts a folder's entries, after removing its files if asked to. -1 and errno after a failure. */
static int sweep(const RunFolder *folder, const char *name, bool removes) {
    struct dirent **entries = NULL;
    int descriptor = open_inner(folder, name);
    int count = descriptor < 0 ? -1 : scandirat(descriptor, ".", &entries, is_content, NULL);
    int failure = count < 0 ? errno : 0;
    for (int i = 0; i < count; i++) {
        if (removes && unlinkat(descriptor, entries[i]->d_name, 0) != 0)
            failure = errno;
        free(entries[i]);
    }
    free(entries);
    if (descriptor >= 0)
        close(descriptor);
    errno = failure;
    return failure ? -1 : removes ? 0 : count;
}

void run_folder_discard(RunFolder *folder) {
    sweep(folder, PARTIAL, true);
    while (folder->staged_count)
        free(folder->staged[--folder->staged_count]);
}

static bool make_inner(const RunFolder *folder, const char *name) {
    if (mkdirat(folder->descriptor, name, 0777) != 0 && errno != EEXIST)
        return false;
    int descriptor = open_inner(folder, name);
    return descriptor >= 0 && close(descriptor) == 0;
}

static bool take_lock(RunFolder *folder, Error *error) {
    int lock = make_inner(folder, PRIVATE) ? openat(folder->descriptor, LOCK,
                                                    O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)
                                           : -1;
    if (lock < 0)
        return error_set(error, STATUS_INVALID, "cannot be written: %m");
    struct stat info;
    /* Some network file systems have no locks. A run that leaves nothing behind removes its own. */
    bool locked = flock(lock, LOCK_EX | LOCK_NB) == 0 || errno == ENOLCK || errno == ENOSYS ||
                  errno == EOPNOTSUPP || errno == EINVAL;
    bool known = locked && fstat(lock, &info) == 0;
    if (known && info.st_nlink) {
        folder->lock = lock;
        return true;
    }
    if (known || errno == EWOULDBLOCK)
        error_format(error, STATUS_INVALID, "another run is using it");
    else
        error_format(error, STATUS_FAILED, "cannot be locked: %m");
    close(lock);
    return false;
}

static bool has_either(const RunFolder *folder, const char *name, const char *other, bool *found,
                       Error *error) {
    return run_folder_find(folder, name, found, error) &&
           (*found || run_folder_find(folder, other, found, error));
}

static bool check_new_or_ours(const RunFolder *folder, Error *error) {
    bool is_ours;
    if (!has_either(folder, PRIVATE, RUN_CHECKPOINT_FILE, &is_ours, error))
        return false;
    int entries = is_ours ? 0 : sweep(folder, ".", false);
    if (entries < 0)
        return error_set(error, STATUS_FAILED, "cannot be read: %m");
    return !entries ||
           error_set(error, STATUS_INVALID,
                     "is not empty, and holds no training run; name a new or empty folder");
}

static bool check_unfinished(RunFolder *folder, Error *error) {
    bool has_result;
    return run_folder_find(folder, RUN_CHECKPOINT_FILE, &folder->had_checkpoint, error) &&
           has_either(folder, "config.json", ADAPTER_CONFIG_FILE, &has_result, error) &&
           (folder->had_checkpoint || !has_result ||
            error_set(error, STATUS_INVALID,
                      "holds a finished model and no " RUN_CHECKPOINT_FILE
                      " to go on from; name a new or empty folder"));
}

static bool claim(RunFolder *folder, Error *error) {
    if (!*folder->path)
        return error_set(error, STATUS_INVALID, "needs a name");
    bool exists;
    AUTO_FREE char *inside = memory_printf(error, "%s/", folder->path);
    if (!inside || !files_exist(folder->path, &exists, error))
        return false;
    folder->created = !exists;
    if (folder->created && !files_make_parents(inside, error)) {
        error->status = STATUS_INVALID;
        return false;
    }
    if ((folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_set(error, STATUS_INVALID, "%m");
    if (!check_new_or_ours(folder, error) || !take_lock(folder, error) ||
        !check_unfinished(folder, error))
        return false;
    if (!make_inner(folder, PARTIAL) || faccessat(folder->descriptor, ".", W_OK, AT_EACCESS) != 0 ||
        sweep(folder, PARTIAL, true) < 0)
        return error_set(error, STATUS_INVALID, "cannot be written: %m");
    return !folder->created || run_folder_sync(folder, "..", error);
}

RunFolder *run_folder_open(const char *path, const Reporter *reporter, Error *error) {
    RunFolder *folder = memory_alloc(1, sizeof *folder, error);
    if (!folder)
        return NULL;
    *folder = (RunFolder){memory_printf(error, "%s", path), *reporter, -1, -1};
    if (folder->path && claim(folder, error))
        return folder;
    error_format_context(error, "the output folder %s", path);
    run_folder_close(folder);
    return NULL;
}

void run_folder_close(RunFolder *folder) {
    if (!folder)
        return;
    if (folder->lock >= 0) {
        run_folder_discard(folder);
        unlinkat(folder->descriptor, PARTIAL, AT_REMOVEDIR);
        bool has_record;
        if (run_folder_find(folder, RECORD, &has_record, &(Error){0}) && !has_record) {
            unlinkat(folder->descriptor, LOCK, 0);
            unlinkat(folder->descriptor, PRIVATE, AT_REMOVEDIR);
        }
        close(folder->lock);
        if (folder->created)
            rmdir(folder->path);
    }
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    free(folder->staged);
    free(folder->path);
    free(folder);
}
