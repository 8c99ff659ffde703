#include "runtime/server/settings.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/server/failure.h"

#define KEY_VARIABLE "LAYERSPAN_API_KEY"
#define LIST_SEPARATORS ", "

enum { MOST_KEY_BYTES = 4096 };

static bool take_key(Settings *settings, const char *key, size_t bytes, const char *origin,
                     LayerspanError *error) {
    for (; bytes && isspace((unsigned char)*key); bytes--)
        key++;
    while (bytes && isspace((unsigned char)key[bytes - 1]))
        bytes--;
    if (!bytes)
        return FAILURE(error, LAYERSPAN_INVALID, "the API key in %s is empty", origin);
    for (size_t i = 0; i < bytes; i++)
        if (!isprint((unsigned char)key[i]))
            return FAILURE(
                error, LAYERSPAN_INVALID,
                "the API key in %s must be one line of printable ASCII, not UTF-16 or other text",
                origin);
    settings->has_key = SHA256((const unsigned char *)key, bytes, settings->key_digest);
    return settings->has_key || FAILURE(error, LAYERSPAN_FAILED, "OpenSSL has no SHA-256");
}

static bool read_key_file(Settings *settings, const char *path, LayerspanError *error) {
    char key[MOST_KEY_BYTES + 1];
    FILE *stream = fopen(path, "re");
    size_t bytes = stream ? fread(key, 1, sizeof key, stream) : 0;
    int cause = !stream || ferror(stream) ? errno : 0;
    if (stream)
        fclose(stream);
    if (cause)
        return FAILURE(error, LAYERSPAN_INVALID, "cannot read the API key from %s: %s", path,
                       strerror(cause));
    if (bytes > MOST_KEY_BYTES)
        return FAILURE(error, LAYERSPAN_INVALID, "the API key in %s is longer than %d bytes", path,
                       MOST_KEY_BYTES);
    size_t mark = strlen(BYTE_ORDER_MARK);
    mark *= bytes >= mark && memcmp(key, BYTE_ORDER_MARK, mark) == 0;
    return take_key(settings, key + mark, bytes - mark, path, error);
}

static bool read_key(Settings *settings, const LayerspanOptions *options, LayerspanError *error) {
    const char *given = layerspan_options_get(options, "api-key");
    const char *path = layerspan_options_get(options, "api-key-file");
    if (given && path)
        return FAILURE(error, LAYERSPAN_INVALID, "give --api-key or --api-key-file, not both");
    if (path)
        return read_key_file(settings, path, error);
    const char *key = given ? given : getenv(KEY_VARIABLE);
    return !key || take_key(settings, key, strlen(key), given ? "--api-key" : KEY_VARIABLE, error);
}

bool settings_key_matches(const Settings *settings, const char *offered) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    return offered && SHA256((const unsigned char *)offered, strlen(offered), digest) &&
           CRYPTO_memcmp(digest, settings->key_digest, sizeof digest) == 0;
}

static bool read_base(Settings *settings, const char *given, LayerspanError *error) {
    const char *path = given + strspn(given, "/");
    size_t bytes = strlen(path);
    while (bytes && path[bytes - 1] == '/')
        bytes--;
    bool plain = bytes < MOST_BASE_BYTES;
    for (size_t i = 0; i < bytes; i++)
        plain &= isalnum((unsigned char)path[i]) || strchr("/-._~", path[i]);
    if (!plain)
        return FAILURE(error, LAYERSPAN_INVALID,
                       "--base: \"%s\" is not a path of under %d letters, digits and /-._~", given,
                       MOST_BASE_BYTES);
    snprintf(settings->base, sizeof settings->base, "%s%.*s", bytes ? "/" : "", (int)bytes, path);
    snprintf(settings->home, sizeof settings->home, "%s/", settings->base);
    return true;
}

/* Moves `list` to its next entry and gives that entry's length, or 0 at the end. */
static size_t next_entry(const char **list) {
    if (!*list)
        return 0;
    *list += strspn(*list, LIST_SEPARATORS);
    return strcspn(*list, LIST_SEPARATORS);
}

bool settings_list_has(const char *list, const char *name) {
    for (size_t bytes; (bytes = next_entry(&list)); list += bytes)
        if ((bytes == 1 && *list == '*') || (strncasecmp(list, name, bytes) == 0 && !name[bytes]))
            return true;
    return false;
}

/* An entry in any other form would never match what a browser sends. */
static bool check_origins(const char *list, LayerspanError *error) {
    for (size_t bytes; (bytes = next_entry(&list)); list += bytes) {
        const char *mark = memmem(list, bytes, "://", 3), *end = list + bytes;
        bool is_origin = mark && mark + 3 < end && mark + 3 + strcspn(mark + 3, "/*") >= end;
        if (!is_origin && !(bytes == 1 && *list == '*'))
            return FAILURE(error, LAYERSPAN_INVALID,
                           "--cors: \"%.*s\" is neither * nor an origin such as "
                           "https://example.org, with no path or final slash",
                           (int)bytes, list);
    }
    return true;
}

static const char *text_or(const LayerspanOptions *options, const char *name,
                           const char *fallback) {
    const char *text = layerspan_options_get(options, name);
    return text ? text : fallback;
}

static double number_or(const LayerspanOptions *options, const char *name, double fallback) {
    const char *text = layerspan_options_get(options, name);
    return text ? strtod(text, NULL) : fallback;
}

bool settings_read(Settings *settings, const LayerspanOptions *options, LayerspanError *error) {
    *settings =
        (Settings){.host = text_or(options, "host", "127.0.0.1"),
                   .port = (unsigned)number_or(options, "port", 6060),
                   .origins = layerspan_options_get(options, "cors"),
                   .allowed_hosts = layerspan_options_get(options, "allowed-hosts"),
                   .max_body_bytes = (size_t)number_or(options, "max-body-bytes", 4 << 20),
                   .max_items = (size_t)number_or(options, "max-items", 4096),
                   .max_connections = (size_t)number_or(options, "max-connections", 512),
                   .max_queue_bytes = (size_t)number_or(options, "max-queue-bytes", 64 << 20),
                   .client_timeout_seconds = number_or(options, "client-timeout", 30),
                   .drain_timeout_seconds = number_or(options, "drain-timeout", 60),
                   .logs_requests = layerspan_options_get(options, "log-requests")};
    return read_base(settings, text_or(options, "base", ""), error) &&
           check_origins(settings->origins, error) && read_key(settings, options, error);
}
