/* What the hub says about one model. Names that it supplies are checked here, before any becomes
 * part of a path. */
#pragma once

#include "runtime/hub/http.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

typedef struct {
    char hex[SHA1_DIGITS + 1];
} Commit;

typedef enum {
    REMOTE_PRESENT,
    REMOTE_ABSENT,
    REMOTE_NOT_SERVED, /* a bare 404, which is how mirrors say "absent" */
    REMOTE_UNKNOWN,
} Presence;

typedef struct {
    Presence presence;
    char etag[SHA256_DIGITS + 1]; /* a SHA-256, or the SHA-1 of a git blob */
    uint64_t size_bytes;
} RemoteFile;

/* The caller sets all but `http`, and keeps them alive. The connection is made on demand. */
typedef struct {
    const HubSettings *settings;
    const char *model;
    const Reporter *reporter;
    Http *http;
} Remote;

void remote_close(Remote *remote);

/* False unless `text` is a whole commit id. */
bool commit_parse(Commit *commit, const char *text);

/* The commit that a revision stands for. In a `hurry` this is one request with a short timeout. */
bool remote_commit(Remote *remote, const char *revision, bool hurry, Commit *commit, Error *error);

/* The caller frees it. */
char *remote_url(const Remote *remote, const char *revision, const char *file, Error *error);
bool remote_describe(Remote *remote, const char *url, RemoteFile *file, Error *error);

/* Puts a failed response into words. Always false. */
bool remote_explain(const Remote *remote, const HttpResponse *response, Error *error);
