#include "runtime/hub/snapshot.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "runtime/hub/cache.h"
#include "runtime/hub/download.h"

struct Snapshot {
    HubSettings settings;
    HubCache cache;
    Remote remote;
    Reporter reporter;
    Commit commit;
    bool confirmed;     /* the server named this commit, so it knows the model */
    bool main_is_stale; /* refs/main moves only once the new snapshot has a file */
};

bool snapshot_has_cached(const Snapshot *snapshot, const char *file, bool *cached, Error *error) {
    AUTO_FREE char *path =
        hub_cache_snapshot_path(&snapshot->cache, &snapshot->commit, file, error);
    return path && files_exist(path, cached, error);
}

static bool recall_commit(Snapshot *snapshot, const char *pinned, bool *is_cached, Error *error) {
    if (!pinned) {
        bool ok = hub_cache_read_main(&snapshot->cache, &snapshot->commit, error);
        *is_cached = snapshot->commit.hex[0];
        return ok;
    }
    if (commit_parse(&snapshot->commit, pinned))
        return snapshot_has_cached(snapshot, "config.json", is_cached, error);
    return error_set(error, STATUS_INVALID,
                     "the revision \"%.100s\" must be main or a commit id of 40 digits", pinned);
}

static bool choose_commit(Snapshot *snapshot, const char *pinned, bool may_be_new, Error *error) {
    bool is_cached;
    if (!recall_commit(snapshot, pinned, &is_cached, error))
        return false;
    if (!is_cached && !may_be_new)
        return error_set(error, STATUS_INVALID,
                         "no such folder (its parent exists, so it is not taken for a hub id)");
    if (!is_cached && snapshot->settings.offline)
        return error_set(error, STATUS_INVALID,
                         "not a folder and not cached in %s, and HF_HUB_OFFLINE forbids a download",
                         snapshot->settings.cache_folder);
    Commit cached = snapshot->commit;
    snapshot->confirmed =
        !snapshot->settings.offline &&
        remote_commit(&snapshot->remote, pinned ?: "main", is_cached, &snapshot->commit, error);
    if (pinned)
        snapshot->commit = cached;
    snapshot->main_is_stale = strcmp(snapshot->commit.hex, cached.hex) != 0;
    return snapshot->confirmed || is_cached;
}

Snapshot *snapshot_open(const char *model, const char *commit, bool may_be_new,
                        const Reporter *reporter, Error *error) {
    Snapshot *snapshot = memory_alloc(1, sizeof *snapshot, error);
    if (!snapshot)
        return NULL;
    snapshot->remote = (Remote){&snapshot->settings, model, &snapshot->reporter};
    if (reporter)
        snapshot->reporter = *reporter;
    if (hub_settings_read(&snapshot->settings, error) &&
        hub_cache_init(&snapshot->cache, &snapshot->settings, model, error) &&
        choose_commit(snapshot, commit, may_be_new, error))
        return snapshot;
    snapshot_close(snapshot);
    return NULL;
}

void snapshot_close(Snapshot *snapshot) {
    if (!snapshot)
        return;
    remote_close(&snapshot->remote);
    hub_cache_free(&snapshot->cache);
    hub_settings_free(&snapshot->settings);
    free(snapshot);
}

bool snapshot_is_offline(const Snapshot *snapshot) {
    return snapshot->settings.offline;
}

const char *snapshot_commit(const Snapshot *snapshot) {
    return snapshot->commit.hex;
}

bool snapshot_is_confirmed(const Snapshot *snapshot) {
    return snapshot->confirmed;
}

static bool fetch(Snapshot *snapshot, const char *url, const RemoteFile *file, const char *path,
                  Error *error) {
    AUTO_FREE char *task = memory_printf(error, "downloading %s", basename(path));
    AUTO_FREE char *blob = task ? hub_cache_blob_path(&snapshot->cache, file->etag, error) : NULL;
    int lock = blob ? hub_cache_lock(&snapshot->cache, file, &snapshot->reporter, error) : -1;
    if (lock < 0)
        return false;
    /* An earlier commit may have had the same bytes, or another process has just fetched them. */
    bool is_new = !download_is_whole(path, file) && !download_is_whole(blob, file);
    bool ok = (!is_new || download_file(&snapshot->remote, url, file, blob, &snapshot->reporter,
                                        task, error)) &&
              hub_cache_link(&snapshot->cache, blob, is_new, path, error);
    close(lock);
    return ok;
}

/* An unanswered question is an error: a guess of "absent" could change the results. */
static bool ask_hub(Snapshot *snapshot, const char *name, const char *path, bool *present,
                    Error *error) {
    AUTO_FREE char *url = remote_url(&snapshot->remote, snapshot->commit.hex, name, error);
    RemoteFile file;
    if (!url)
        return false;
    if (!remote_describe(&snapshot->remote, url, &file, error))
        return snapshot->confirmed
                   ? false
                   : error_wrap(error, "not cached (HF_HUB_OFFLINE=1 goes on without it)");
    *present = file.presence == REMOTE_PRESENT;
    if (*present)
        return fetch(snapshot, url, &file, path, error);
    if (file.presence == REMOTE_NOT_SERVED && !snapshot->confirmed)
        return error_set(error, STATUS_INVALID, "not cached, and %s does not serve this model",
                         snapshot->settings.shown_endpoint);
    hub_cache_write_absence(&snapshot->cache, &snapshot->commit, name, file.presence);
    return true;
}

/* Told to stay offline, Transformers too takes what is cached for the whole model. Weights and
 * vocabularies come in several forms, but nothing stands in for a file of settings. */
static bool do_without(const char *file, Presence recalled, Error *error) {
    return recalled != REMOTE_PRESENT || fnmatch("*_config.json", file, 0) != 0 ||
           error_set(error, STATUS_INVALID,
                     "the model has this file, but it is not cached and HF_HUB_OFFLINE forbids a "
                     "download");
}

static bool obtain(Snapshot *snapshot, const char *file, const char *path, bool *present,
                   Error *error) {
    Presence recalled;
    if (!files_exist(path, present, error))
        return false;
    if (*present)
        return true;
    if (!hub_cache_recall(&snapshot->cache, &snapshot->commit, file, &recalled, error))
        return false;
    if (snapshot->settings.offline)
        return do_without(file, recalled, error);
    /* A bare 404 may have been a proxy's slip, so it counts only while nobody can be asked. */
    return recalled == REMOTE_ABSENT || (recalled == REMOTE_NOT_SERVED && !snapshot->confirmed) ||
           ask_hub(snapshot, file, path, present, error);
}

bool snapshot_find(Snapshot *snapshot, const char *file, char **path, Error *error) {
    *path = hub_cache_snapshot_path(&snapshot->cache, &snapshot->commit, file, error);
    bool present = false, ok = *path && obtain(snapshot, file, *path, &present, error);
    if (!ok || !present) {
        free(*path);
        *path = NULL;
    } else if (snapshot->main_is_stale) {
        hub_cache_write_main(&snapshot->cache, &snapshot->commit);
        snapshot->main_is_stale = false;
    }
    return ok;
}
