#include "runtime/hub/download.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

typedef struct {
    const Remote *remote;
    const char *url;
    const RemoteFile *file;
    const Reporter *reporter;
    const char *task;
    const char *path, *partial_path;
    int descriptor;
    EVP_MD_CTX *digest; /* of the first `done_bytes` */
    uint64_t done_bytes, reported_bytes;
    bool failed_here; /* the transfer was ended from this side, and `error` says why */
    Error *error;
} Download;

static bool disk_failed(const Download *download) {
    return error_set(download->error, STATUS_FAILED, "cannot write %s: %m", download->partial_path);
}

static bool digest_ok(const Download *download, int result) {
    return result == 1 || error_set(download->error, STATUS_FAILED, "cannot compute a checksum");
}

static bool start_digest(Download *download) {
    download->done_bytes = download->reported_bytes = 0;
    if (strlen(download->file->etag) == SHA256_DIGITS)
        return digest_ok(download, EVP_DigestInit_ex(download->digest, EVP_sha256(), NULL));
    char git_header[32];
    int length =
        snprintf(git_header, sizeof git_header, "blob %" PRIu64, download->file->size_bytes);
    return digest_ok(download, EVP_DigestInit_ex(download->digest, EVP_sha1(), NULL)) &&
           digest_ok(download, EVP_DigestUpdate(download->digest, git_header, length + 1));
}

static bool digest_matches(const Download *download) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size_bytes = 0;
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    if (EVP_DigestFinal_ex(download->digest, digest, &size_bytes) != 1)
        return false;
    for (unsigned i = 0; i < size_bytes; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return strcmp(hex, download->file->etag) == 0;
}

static void report(Download *download) {
    download->reported_bytes = download->done_bytes;
    if (download->reporter->progress)
        download->reporter->progress(download->reporter->user, download->task, download->done_bytes,
                                     download->file->size_bytes);
}

/* Completion is reported only once the file has passed its check. */
static bool advance(Download *download, const void *bytes, size_t size_bytes) {
    download->done_bytes += size_bytes;
    if (download->done_bytes - download->reported_bytes >= MIB &&
        download->done_bytes < download->file->size_bytes)
        report(download);
    return digest_ok(download, EVP_DigestUpdate(download->digest, bytes, size_bytes)) &&
           reporter_check(download->reporter, download->error);
}

static bool pick_up(Download *download, uint64_t kept_bytes) {
    char bytes[64 * KIB];
    if (!start_digest(download))
        return false;
    while (download->done_bytes < kept_bytes) {
        size_t size_bytes = MIN(sizeof bytes, kept_bytes - download->done_bytes);
        if (!files_read_at(download->descriptor, download->done_bytes, bytes, size_bytes))
            return files_failed("read", download->partial_path, download->error);
        if (!advance(download, bytes, size_bytes))
            return false;
    }
    return true;
}

static bool has_room(const Download *download) {
    struct statvfs disk;
    /* Some network file systems report no figures; a write that fails is caught all the same. */
    if (fstatvfs(download->descriptor, &disk) != 0 || disk.f_blocks == 0)
        return true;
    uint64_t needed_bytes = download->file->size_bytes - download->done_bytes;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    return needed_bytes <= free_bytes ||
           error_set(download->error, STATUS_FAILED,
                     "needs %s, but the disk of %s has %s free; make room or set HF_HUB_CACHE",
                     size_text(needed_bytes).text, download->remote->settings->cache_folder,
                     size_text(free_bytes).text);
}

static bool store(Download *download, const char *bytes, size_t size_bytes) {
    if (size_bytes > download->file->size_bytes - download->done_bytes)
        return error_set(download->error, STATUS_FAILED,
                         "the server sent more than the %" PRIu64 " bytes it announced",
                         download->file->size_bytes);
    return (files_write_at(download->descriptor, download->done_bytes, bytes, size_bytes) ||
            disk_failed(download)) &&
           advance(download, bytes, size_bytes);
}

static bool receive(void *user, const void *bytes, size_t size_bytes) {
    Download *download = user;
    download->failed_here = !store(download, bytes, size_bytes);
    return !download->failed_here;
}

/* Keeps trying for as long as each few tries get further than any before. */
static bool fetch_rest(Download *download) {
    uint64_t furthest_bytes = download->done_bytes;
    int failures = 0;
    while (download->done_bytes < download->file->size_bytes) {
        HttpRequest request = {.url = download->url,
                               .receive = receive,
                               .user = download,
                               .from_byte = download->done_bytes,
                               .timeout_s = download->remote->settings->stall_timeout_s};
        HttpResponse response = http_send(download->remote->http, &request);
        if (download->failed_here)
            return false;
        if (download->done_bytes > furthest_bytes) {
            furthest_bytes = download->done_bytes;
            failures = 0;
        } else if (response.range_refused && request.from_byte > 0) {
            if (!start_digest(download))
                return false;
        } else if (response.ok) {
            return error_set(download->error, STATUS_FAILED,
                             "the server sent only %" PRIu64 " of the %" PRIu64
                             " bytes it announced",
                             download->done_bytes, download->file->size_bytes);
        } else if (!http_wait_to_retry(&response, ++failures)) {
            return remote_explain(download->remote, &response, download->error);
        }
    }
    return true;
}

bool download_is_whole(const char *path, const RemoteFile *file) {
    struct stat info;
    return stat(path, &info) == 0 && (uint64_t)info.st_size == file->size_bytes;
}

/* A rival may have moved the partial file into place, or removed it, and a third begun another. */
static bool publish(const Download *download, const struct stat *own) {
    struct stat named;
    if (fsync(download->descriptor) != 0)
        return disk_failed(download);
    bool has_name = stat(download->partial_path, &named) == 0;
    if (has_name && named.st_ino != own->st_ino)
        errno = ENOENT;
    else if (has_name && rename(download->partial_path, download->path) == 0)
        return true;
    disk_failed(download);
    return download_is_whole(download->path, download->file);
}

typedef enum { ATTEMPT_DONE, ATTEMPT_FAILED, ATTEMPT_FOUND_RUBBISH } Outcome;

static Outcome attempt_failed_on_disk(const Download *download) {
    disk_failed(download);
    return ATTEMPT_FAILED;
}

static Outcome complete_partial(Download *download) {
    struct stat own;
    if (fstat(download->descriptor, &own) != 0)
        return attempt_failed_on_disk(download);
    if ((uint64_t)own.st_size <= download->file->size_bytes) {
        if (!pick_up(download, own.st_size) || !has_room(download) || !fetch_rest(download)) {
            if (own.st_size == 0 && download->done_bytes == 0)
                unlink(download->partial_path);
            return ATTEMPT_FAILED;
        }
        if (digest_matches(download))
            return publish(download, &own) ? ATTEMPT_DONE : ATTEMPT_FAILED;
    }
    if (unlink(download->partial_path) != 0 && errno != ENOENT)
        return attempt_failed_on_disk(download);
    error_format(download->error, STATUS_FAILED,
                 "the download does not match its checksum %s and was discarded",
                 download->file->etag);
    return own.st_size > 0 ? ATTEMPT_FOUND_RUBBISH : ATTEMPT_FAILED;
}

static Outcome attempt(Download *download) {
    download->descriptor =
        open(download->partial_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (download->descriptor < 0)
        return attempt_failed_on_disk(download);
    Outcome outcome = complete_partial(download);
    close(download->descriptor);
    return outcome;
}

bool download_file(const Remote *remote, const char *url, const RemoteFile *file, const char *path,
                   const Reporter *reporter, const char *task, Error *error) {
    AUTO_FREE char *partial_path = memory_printf(error, "%s.incomplete", path);
    Download download = {remote, url, file, reporter, task, path, partial_path, .error = error};
    if (!partial_path || !(download.digest = memory_checked(EVP_MD_CTX_new(), error)))
        return false;
    Outcome outcome = attempt(&download);
    /* What an earlier run left may be what is wrong, so it earns a second try from nothing. */
    if (outcome == ATTEMPT_FOUND_RUBBISH)
        outcome = attempt(&download);
    if (outcome == ATTEMPT_DONE)
        report(&download);
    EVP_MD_CTX_free(download.digest);
    return outcome == ATTEMPT_DONE;
}
