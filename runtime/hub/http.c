#include "runtime/hub/http.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

enum { MAX_FAILURES = 4, FIRST_PAUSE_US = 100000, MAX_REDIRECTS = 10 };
/* Of a request's headers in all, and of a redirect's body. libcurl would read either without end.
 */
#define MAX_CHATTER_BYTES (256 * KIB)

struct Http {
    CURL *curl;
    const Reporter *reporter;
    const HttpRequest *request;
    HttpResponse response;
    char linked_etag[HEADER_VALUE_BYTES], linked_size[HEADER_VALUE_BYTES];
    size_t header_bytes;
    bool stopped_early, chatters;
    char problem[CURL_ERROR_SIZE];
};

static void copy_header(const char *line, const char *name, char value[HEADER_VALUE_BYTES]) {
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) == 0 && sscanf(line + length, "%127s", value) != 1)
        value[0] = '\0';
}

static long status_of(const Http *http) {
    long status = 0;
    return curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK ? status : 0;
}

/* The hub describes a large file in its redirect to the storage host, which knows less. */
static bool redirect_says_enough(const Http *http) {
    return !http->request->receive && status_of(http) / 100 == 3 && http->response.commit[0] &&
           (http->request->commit_suffices || (http->linked_etag[0] && http->linked_size[0]));
}

static size_t on_header(char *bytes, size_t one, size_t size_bytes, void *user) {
    (void)one;
    Http *http = user;
    HttpResponse *response = &http->response;
    char line[2 * HEADER_VALUE_BYTES];
    snprintf(line, sizeof line, "%.*s", (int)size_bytes, bytes);
    if (strncmp(line, "HTTP/", strlen("HTTP/")) == 0)
        response->etag[0] = response->size[0] = '\0';
    copy_header(line, "X-Repo-Commit:", response->commit);
    copy_header(line, "X-Error-Code:", response->error_code);
    copy_header(line, "ETag:", response->etag);
    copy_header(line, "Content-Length:", response->size);
    copy_header(line, "X-Linked-Etag:", http->linked_etag);
    copy_header(line, "X-Linked-Size:", http->linked_size);
    http->stopped_early = (line[0] == '\r' || line[0] == '\n') && redirect_says_enough(http);
    http->chatters = (http->header_bytes += size_bytes) > MAX_CHATTER_BYTES;
    return http->stopped_early || http->chatters ? 0 : size_bytes;
}

static size_t on_body(char *bytes, size_t one, size_t size_bytes, void *user) {
    (void)one;
    const Http *http = user;
    const HttpRequest *request = http->request;
    bool taken = request->receive && status_of(http) / 100 == 2 &&
                 request->receive(request->user, bytes, size_bytes);
    return taken ? size_bytes : 0;
}

static int on_progress(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_get, (void)to_send, (void)sent;
    Http *http = user;
    http->chatters |= got > (curl_off_t)MAX_CHATTER_BYTES && status_of(http) / 100 == 3;
    return http->chatters || !reporter_check(http->reporter, &(Error){0});
}

#define SET(option, value) (curl_easy_setopt(http->curl, option, value) == CURLE_OK)

static bool configure(Http *http, const HubSettings *settings) {
    const char *certificates = getenv("SSL_CERT_FILE");
    return SET(CURLOPT_USERAGENT, "layerspan") && SET(CURLOPT_NOSIGNAL, 1L) &&
#if CURL_AT_LEAST_VERSION(7, 87, 0)
           SET(CURLOPT_PROTOCOLS_STR, "http,https") &&
           SET(CURLOPT_QUICK_EXIT, 1L) && /* a timeout does not wait for a stuck name lookup */
#else
           SET(CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS)) &&
#endif
           SET(CURLOPT_FOLLOWLOCATION, 1L) && SET(CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS) &&
           SET(CURLOPT_ACCEPT_ENCODING, "identity") && /* so that Content-Length is the file's */
           SET(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) && SET(CURLOPT_BUFFERSIZE, 512L * 1024) &&
           SET(CURLOPT_ERRORBUFFER, http->problem) && SET(CURLOPT_LOW_SPEED_LIMIT, 1L) &&
           SET(CURLOPT_HEADERFUNCTION, on_header) && SET(CURLOPT_HEADERDATA, http) &&
           SET(CURLOPT_WRITEFUNCTION, on_body) && SET(CURLOPT_WRITEDATA, http) &&
           SET(CURLOPT_XFERINFOFUNCTION, on_progress) && SET(CURLOPT_XFERINFODATA, http) &&
           SET(CURLOPT_NOPROGRESS, 0L) &&
           (!certificates || !certificates[0] || SET(CURLOPT_CAINFO, certificates)) &&
           (!settings->token || (SET(CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
                                 SET(CURLOPT_XOAUTH2_BEARER, settings->token)));
}

static bool prepare(Http *http, const HttpRequest *request) {
    long has_body = request->receive != NULL;
    return SET(CURLOPT_URL, request->url) && SET(CURLOPT_HTTPGET, 1L) &&
           SET(CURLOPT_NOBODY, (long)!has_body) && SET(CURLOPT_FAILONERROR, has_body) &&
           SET(CURLOPT_RESUME_FROM_LARGE, (curl_off_t)request->from_byte) &&
           SET(CURLOPT_CONNECTTIMEOUT, request->timeout_s) &&
           SET(CURLOPT_LOW_SPEED_TIME, request->timeout_s) &&
           SET(CURLOPT_TIMEOUT, has_body ? 0L : request->timeout_s);
}

Http *http_create(const HubSettings *settings, const Reporter *reporter, Error *error) {
    Http *http = memory_alloc(1, sizeof *http, error);
    if (!http)
        return NULL;
    *http = (Http){memory_checked(curl_easy_init(), error), reporter};
    if (http->curl &&
        (configure(http, settings) || error_set(error, STATUS_FAILED, "cannot set up libcurl")))
        return http;
    http_destroy(http);
    return NULL;
}

void http_destroy(Http *http) {
    if (http)
        curl_easy_cleanup(http->curl);
    free(http);
}

static bool is_broken_connection(CURLcode code) {
    return code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR ||
           code == CURLE_GOT_NOTHING || code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM ||
           code == CURLE_SSL_CONNECT_ERROR;
}

static bool is_unreachable(CURLcode code) {
    return code == CURLE_OPERATION_TIMEDOUT || code == CURLE_COULDNT_CONNECT ||
           code == CURLE_COULDNT_RESOLVE_HOST;
}

HttpResponse http_send(Http *http, const HttpRequest *request) {
    *http = (Http){http->curl, http->reporter, request};
    CURLcode code = prepare(http, request) ? curl_easy_perform(http->curl) : CURLE_FAILED_INIT;
    HttpResponse response = http->response;
    long status = response.status = status_of(http);
    response.ok = http->stopped_early || (code == CURLE_OK && status / 100 == 2);
    response.range_refused = code == CURLE_RANGE_ERROR || status == 416;
    /* A user without a network should hear so at once, but a download is worth waiting for. */
    response.transient = status == 429 || status >= 500 || is_broken_connection(code) ||
                         (request->receive && is_unreachable(code));
    if (http->linked_etag[0])
        memcpy(response.etag, http->linked_etag, sizeof response.etag);
    if (http->linked_size[0])
        memcpy(response.size, http->linked_size, sizeof response.size);
    if (http->chatters)
        snprintf(response.problem, sizeof response.problem, "over %s of headers, or in a redirect",
                 size_text(MAX_CHATTER_BYTES).text);
    else if (code == CURLE_OK || status >= 400)
        snprintf(response.problem, sizeof response.problem, "HTTP status %ld", status);
    else
        snprintf(response.problem, sizeof response.problem, "%s",
                 http->problem[0] ? http->problem : curl_easy_strerror(code));
    return response;
}

bool http_wait_to_retry(const HttpResponse *response, int failures) {
    if (!response->transient || failures >= MAX_FAILURES)
        return false;
    usleep(FIRST_PAUSE_US << failures);
    return true;
}
