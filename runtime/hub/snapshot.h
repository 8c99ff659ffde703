/* One commit of a hub model, whose files come from the cache or are downloaded into it. */
#pragma once

#include "base/error.h"
#include "base/report.h"

typedef struct Snapshot Snapshot;

/* `model` is a valid hub id, and outlives the snapshot. A NULL `commit` is the hub's main branch,
 * or the cached one if the hub does not say promptly. Unless `may_be_new`, a model that has never
 * been cached is refused without a request. */
Snapshot *snapshot_open(const char *model, const char *commit, bool may_be_new,
                        const Reporter *reporter, Error *error);
void snapshot_close(Snapshot *snapshot);

bool snapshot_is_offline(const Snapshot *snapshot);
const char *snapshot_commit(const Snapshot *snapshot);

/* Whether the hub has answered for this commit. */
bool snapshot_is_confirmed(const Snapshot *snapshot);
bool snapshot_has_cached(const Snapshot *snapshot, const char *file, bool *cached, Error *error);

/* As repository_find(). */
bool snapshot_find(Snapshot *snapshot, const char *file, char **path, Error *error);
