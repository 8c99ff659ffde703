/* One model's part of the Hugging Face cache, shared with huggingface_hub:
 *
 *     models--OWNER--NAME/refs/main              a commit id
 *                         blobs/ETAG             a file's bytes
 *                         snapshots/COMMIT/FILE  a link to its blob
 *                         .no_exist/COMMIT/FILE  the commit has no such file
 *                         .not_served/COMMIT/FILE  ours: a mirror said so, with a bare 404
 *                         trees/COMMIT.json      all the commit's files; only read here
 *     .locks/models--OWNER--NAME/ETAG.lock
 *
 * Functions that return a path leave it to the caller to free. */
#pragma once

#include "base/report.h"
#include "runtime/hub/remote.h"

typedef struct {
    char *folder, *lock_folder;
    bool symlinks;
} HubCache;

/* Touches no file. Needs hub_cache_free() even on failure. */
bool hub_cache_init(HubCache *cache, const HubSettings *settings, const char *model, Error *error);
void hub_cache_free(HubCache *cache);

/* The commit is empty if the model has never been cached. */
bool hub_cache_read_main(const HubCache *cache, Commit *commit, Error *error);

/* These two only save later requests, so a read-only cache is no error. */
void hub_cache_write_main(const HubCache *cache, const Commit *commit);
void hub_cache_write_absence(const HubCache *cache, const Commit *commit, const char *file,
                             Presence presence);

/* What the cache records of a file that it does not hold. */
bool hub_cache_recall(const HubCache *cache, const Commit *commit, const char *file,
                      Presence *presence, Error *error);

char *hub_cache_snapshot_path(const HubCache *cache, const Commit *commit, const char *file,
                              Error *error);
/* Also makes the folder. */
char *hub_cache_blob_path(const HubCache *cache, const char *etag, Error *error);

/* Takes the blob's lock, reporting any wait for it. Gives a descriptor to close, or -1. Some
 * network file systems have no locks or grant them to all, so it only saves a second download. */
int hub_cache_lock(const HubCache *cache, const RemoteFile *file, const Reporter *reporter,
                   Error *error);

/* Puts a blob into a snapshot. No other snapshot uses one that `is_new`. */
bool hub_cache_link(const HubCache *cache, const char *blob_path, bool is_new,
                    const char *snapshot_path, Error *error);
