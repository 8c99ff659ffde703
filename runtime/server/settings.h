/* The server's options, checked and with their defaults. */
#pragma once

#include <openssl/sha.h>

#include "runtime/include/layerspan.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { MOST_BASE_BYTES = 200 };

/* Its pointers are into the options. */
typedef struct {
    const char *host;
    unsigned port;
    char base[MOST_BASE_BYTES + 1];      /* empty, or a path without a final slash */
    char home[MOST_BASE_BYTES + 2];      /* the same with one */
    const char *origins, *allowed_hosts; /* lists with commas, or NULL */
    bool has_key;
    unsigned char key_digest[SHA256_DIGEST_LENGTH];
    size_t max_body_bytes, max_items, max_connections, max_queue_bytes;
    double client_timeout_seconds, drain_timeout_seconds;
    bool logs_requests;
} Settings;

bool settings_read(Settings *settings, const LayerspanOptions *options, LayerspanError *error);

/* The time taken says nothing about the key. `offered` may be NULL. */
bool settings_key_matches(const Settings *settings, const char *offered);

/* Whether the list has a * or, ignoring case, that name. `list` may be NULL. */
bool settings_list_has(const char *list, const char *name);
