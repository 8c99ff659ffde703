#include "runtime/hub/remote.h"

#include <string.h>

#include "base/memory.h"

enum { HURRIED_TIMEOUT_S = 2 };

static const char HEX_DIGITS[] = "0123456789abcdef";

void remote_close(Remote *remote) {
    http_destroy(remote->http);
}

bool commit_parse(Commit *commit, const char *text) {
    if (strspn(text, HEX_DIGITS) != SHA1_DIGITS || text[SHA1_DIGITS])
        return false;
    memcpy(commit->hex, text, sizeof commit->hex);
    return true;
}

static bool parse_etag(RemoteFile *file, const char *text) {
    if (strncmp(text, "W/", 2) == 0)
        text += 2;
    text += text[0] == '"';
    size_t digits = strspn(text, HEX_DIGITS);
    if ((digits != SHA1_DIGITS && digits != SHA256_DIGITS) || (text[digits] && text[digits] != '"'))
        return false;
    memcpy(file->etag, text, digits);
    file->etag[digits] = '\0';
    return true;
}

static bool parse_size(RemoteFile *file, const char *text) {
    size_t digits = strspn(text, "0123456789");
    file->size_bytes = strtoull(text, NULL, 10);
    return digits > 0 && !text[digits] && file->size_bytes <= INT64_MAX;
}

char *remote_url(const Remote *remote, const char *revision, const char *file, Error *error) {
    return memory_printf(error, "%s/%s/resolve/%s/%s", remote->settings->endpoint, remote->model,
                         revision, file);
}

static bool has_code(const HttpResponse *response, const char *code) {
    return strcmp(response->error_code, code) == 0;
}

bool remote_explain(const Remote *remote, const HttpResponse *response, Error *error) {
    const char *endpoint = remote->settings->shown_endpoint;
    const char *advice =
        remote->settings->token ? "check that your token has access" : "set HF_TOKEN";
    long status = response->status;
    if (!reporter_check(remote->reporter, error))
        return false;
    if (has_code(response, "GatedRepo"))
        return error_set(error, STATUS_INVALID,
                         "the model is gated: accept its terms at %s/%s and %s", endpoint,
                         remote->model, advice);
    if (status == 403)
        return error_set(
            error, STATUS_INVALID,
            "%s refused access (HTTP status 403); if the model is gated or private, %s", endpoint,
            advice);
    if (status == 401 || status == 404)
        return error_set(error, STATUS_INVALID,
                         "not found, as a folder or at %s; if the model is private, %s", endpoint,
                         advice);
    return error_set(error, STATUS_FAILED, "cannot %s %s: %s", status ? "download from" : "reach",
                     endpoint, response->problem);
}

static bool look_up(Remote *remote, const HttpRequest *request, bool retries,
                    HttpResponse *response, Error *error) {
    if (!remote->http && !(remote->http = http_create(remote->settings, remote->reporter, error)))
        return false;
    int failures = 0;
    do
        *response = http_send(remote->http, request);
    while (!response->ok && retries && http_wait_to_retry(response, ++failures));
    return true;
}

bool remote_commit(Remote *remote, const char *revision, bool hurry, Commit *commit, Error *error) {
    AUTO_FREE char *url = remote_url(remote, revision, "config.json", error);
    HttpRequest request = {
        .url = url, .commit_suffices = true, .timeout_s = remote->settings->lookup_timeout_s};
    if (hurry && request.timeout_s > HURRIED_TIMEOUT_S)
        request.timeout_s = HURRIED_TIMEOUT_S;
    HttpResponse response;
    if (!url || !look_up(remote, &request, !hurry, &response, error))
        return false;
    if (!response.ok && !has_code(&response, "EntryNotFound"))
        return remote_explain(remote, &response, error);
    return commit_parse(commit, response.commit) ||
           error_set(error, STATUS_FAILED, "%s sent \"%s\" where a commit id belongs",
                     remote->settings->shown_endpoint, response.commit);
}

bool remote_describe(Remote *remote, const char *url, RemoteFile *file, Error *error) {
    HttpRequest request = {.url = url, .timeout_s = remote->settings->lookup_timeout_s};
    HttpResponse response;
    if (!look_up(remote, &request, true, &response, error))
        return false;
    *file = (RemoteFile){.presence = REMOTE_PRESENT};
    if (response.status == 404 && has_code(&response, "EntryNotFound"))
        file->presence = REMOTE_ABSENT;
    else if (response.status == 404 && has_code(&response, ""))
        file->presence = REMOTE_NOT_SERVED;
    else if (!response.ok)
        return remote_explain(remote, &response, error);
    else if (!parse_etag(file, response.etag) || !parse_size(file, response.size))
        return error_set(error, STATUS_FAILED,
                         "%s sent '%s' and '%s' where a checksum and a size belong",
                         remote->settings->shown_endpoint, response.etag, response.size);
    return true;
}
