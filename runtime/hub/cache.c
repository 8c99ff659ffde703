#include "runtime/hub/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"

enum { LOCK_RETRY_US = 50000, LOCK_MODE = 0664, MOST_REF_BYTES = 1024 };

/* huggingface_hub trusts .no_exist for good, so a mirror's bare 404 is recorded apart from it. */
static const char *const ABSENCE_FOLDERS[] = {
    [REMOTE_ABSENT] = ".no_exist", [REMOTE_NOT_SERVED] = ".not_served"};

bool hub_cache_init(HubCache *cache, const HubSettings *settings, const char *model, Error *error) {
    *cache = (HubCache){.symlinks = settings->symlinks};
    const char *slash = strchr(model, '/'), *root = settings->cache_folder;
    AUTO_FREE char *name =
        slash ? memory_printf(error, "models--%.*s--%s", (int)(slash - model), model, slash + 1)
              : memory_printf(error, "models--%s", model);
    return name && (cache->folder = memory_printf(error, "%s/%s", root, name)) &&
           (cache->lock_folder = memory_printf(error, "%s/.locks/%s", root, name));
}

void hub_cache_free(HubCache *cache) {
    free(cache->folder);
    free(cache->lock_folder);
}

static bool cannot_write(const char *path, Error *error) {
    return error_set(error, STATUS_FAILED,
                     "cannot write %s: %m; HF_HUB_CACHE chooses another cache", path);
}

static bool make_cache_folders(const char *path, Error *error) {
    return files_make_parents(path, error) ||
           error_wrap(error, "the cache (HF_HUB_CACHE chooses another)");
}

static char *main_path(const HubCache *cache, Error *error) {
    return memory_printf(error, "%s/refs/main", cache->folder);
}

static char *absence_path(const HubCache *cache, const Commit *commit, const char *file,
                          Presence presence, Error *error) {
    return memory_printf(error, "%s/%s/%s/%s", cache->folder, ABSENCE_FOLDERS[presence],
                         commit->hex, file);
}

/* A record that is missing or malformed is merely no record, unlike one on a broken disk. */
static bool is_no_record(const Error *error) {
    return error->status == STATUS_INVALID;
}

bool hub_cache_read_main(const HubCache *cache, Commit *commit, Error *error) {
    size_t size_bytes;
    AUTO_FREE char *path = main_path(cache, error);
    AUTO_FREE char *text = path ? files_read(path, MOST_REF_BYTES, &size_bytes, error) : NULL;
    *commit = (Commit){0};
    if (!text)
        return is_no_record(error);
    text[strcspn(text, " \r\n")] = '\0';
    commit_parse(commit, text);
    return true;
}

void hub_cache_write_main(const HubCache *cache, const Commit *commit) {
    AUTO_FREE char *path = main_path(cache, &(Error){0});
    files_try_to_write(path, commit->hex);
}

void hub_cache_write_absence(const HubCache *cache, const Commit *commit, const char *file,
                             Presence presence) {
    AUTO_FREE char *path = absence_path(cache, commit, file, presence, &(Error){0});
    files_try_to_write(path, "");
}

bool hub_cache_recall(const HubCache *cache, const Commit *commit, const char *file,
                      Presence *presence, Error *error) {
    AUTO_FREE char *listing = memory_printf(error, "%s/trees/%s.json", cache->folder, commit->hex);
    json_auto_t *tree = listing ? json_read_object(listing, error) : NULL;
    if (!tree && !is_no_record(error))
        return false;
    const json_t *files = json_object_get(tree, "files");
    if (json_integer_value(json_object_get(tree, "format_version")) == 1 && json_is_object(files)) {
        *presence = json_object_get(files, file) ? REMOTE_PRESENT : REMOTE_ABSENT;
        return true;
    }
    for (*presence = REMOTE_ABSENT; *presence < REMOTE_UNKNOWN; ++*presence) {
        AUTO_FREE char *path = absence_path(cache, commit, file, *presence, error);
        bool recorded;
        if (!path || !files_exist(path, &recorded, error))
            return false;
        if (recorded)
            break;
    }
    return true;
}

char *hub_cache_snapshot_path(const HubCache *cache, const Commit *commit, const char *file,
                              Error *error) {
    return memory_printf(error, "%s/snapshots/%s/%s", cache->folder, commit->hex, file);
}

char *hub_cache_blob_path(const HubCache *cache, const char *etag, Error *error) {
    char *path = memory_printf(error, "%s/blobs/%s", cache->folder, etag);
    if (path && make_cache_folders(path, error))
        return path;
    free(path);
    return NULL;
}

/* False only while another process holds it. */
static bool try_lock(int lock) {
    return flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static bool wait_for_lock(int lock, uint64_t size_bytes, const Reporter *reporter, Error *error) {
    const char *task = "waiting for another process's download";
    if (reporter->progress)
        reporter->progress(reporter->user, task, 0, size_bytes);
    while (!try_lock(lock)) {
        if (!reporter_check(reporter, error))
            return false;
        usleep(LOCK_RETRY_US);
    }
    if (reporter->progress)
        reporter->progress(reporter->user, task, size_bytes, size_bytes);
    return true;
}

int hub_cache_lock(const HubCache *cache, const RemoteFile *file, const Reporter *reporter,
                   Error *error) {
    AUTO_FREE char *path = memory_printf(error, "%s/%s.lock", cache->lock_folder, file->etag);
    if (!path || !make_cache_folders(path, error))
        return -1;
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, LOCK_MODE);
    if (lock < 0) {
        cannot_write(path, error);
        return -1;
    }
    fchmod(lock, LOCK_MODE); /* whatever the umask, so that a group can share the cache */
    if (try_lock(lock) || wait_for_lock(lock, file->size_bytes, reporter, error))
        return lock;
    close(lock);
    return -1;
}

static bool lacks_such_links(void) {
    return errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS;
}

/* Without symbolic links, the snapshot holds the file itself, as in huggingface_hub. */
static bool place(const HubCache *cache, const char *blob_path, bool is_new, const char *target,
                  const char *path) {
    if (cache->symlinks && symlink(target, path) == 0)
        return true;
    if (cache->symlinks && !lacks_such_links())
        return false;
    if (!is_new && linkat(AT_FDCWD, blob_path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
        return true;
    return (is_new || (cache->symlinks && lacks_such_links())) && rename(blob_path, path) == 0;
}

bool hub_cache_link(const HubCache *cache, const char *blob_path, bool is_new,
                    const char *snapshot_path, Error *error) {
    AUTO_FREE char *target = memory_printf(error, "../../blobs/%s", basename(blob_path));
    bool linked;
    if (!target || !make_cache_folders(snapshot_path, error) ||
        !files_exist(snapshot_path, &linked, error))
        return false;
    if (linked)
        return true;
    bool is_free = unlink(snapshot_path) == 0 || errno == ENOENT; /* a link whose blob is gone */
    return (is_free &&
            (place(cache, blob_path, is_new, target, snapshot_path) || errno == EEXIST)) ||
           cannot_write(snapshot_path, error);
}
