/* What the parts of the server share. A request passes through request.c, guards.c, its route and
 * response.c. */
#pragma once

#include <limits.h>
#include <microhttpd.h>

#include "base/clock.h"
#include "runtime/server/connections.h"
#include "runtime/server/listener.h"
#include "runtime/server/routes.h"
#include "runtime/server/server.h"
#include "runtime/server/settings.h"
#include "runtime/server/tally.h"

typedef enum { PHASE_LOADING, PHASE_READY, PHASE_DRAINING } Phase;

/* Fixed before the first request can see it. */
typedef struct {
    LayerspanEngine *engine;
    char name[NAME_MAX + 1]; /* in UTF-8 */
    const LayerspanLanguage *languages;
    size_t language_count;
    const char *default_source, *default_target; /* the checkpoint's codes, or NULL */
    LayerspanEngineStatistics after_warm_up;
} Loaded;

struct Server {
    const LayerspanOptions *options;
    Settings settings;
    void (*log)(const char *line);
    double start_seconds;
    Listener listener;
    struct MHD_Daemon *daemon;
    Connections *connections;
    Tally *tally;
    Loaded loaded;
    atomic_bool has_loaded;
    _Atomic Phase phase;
    atomic_size_t requests_in_progress, queue_bytes;
    int giving_up; /* an eventfd that becomes readable when the drain has run out of time */
};

enum { MOST_HEADERS = 24 };

typedef struct {
    unsigned status; /* 0 until there is a reply */
    const char *type;
    const char *data; /* of a stream, its latest part */
    char *owned_data; /* `data`, or `stream_error` */
    size_t bytes, sent_bytes;
    struct {
        const char *name, *value;
    } headers[MOST_HEADERS];
    size_t header_count;
    ExchangeStream stream;
    Buffer part;
    bool stream_ended;
    const char *stream_error;
} Reply;

/* A client's listener counts, and wakes the exchange only at the count that it waits for. */
typedef struct {
    int event; /* an eventfd, once there is a client */
    atomic_size_t count, awaited;
    size_t seen;
} News;

struct Exchange {
    Server *server;
    Connection *connection;
    struct MHD_Connection *http;
    double start_seconds;
    const char *method, *path; /* NULL until the headers have arrived */
    const Route *route;        /* or NULL */
    char *query;               /* not decoded; may be NULL */
    char *body;                /* a NUL follows it; NULL if there is none */
    size_t query_bytes, body_bytes, body_capacity;
    json_t *parameters;
    size_t queue_bytes;     /* its part of the server's */
    size_t unclaimed_bytes; /* of those, what the texts of further jobs may take */
    bool path_has_nul, is_post, is_in_progress, is_answered_early, is_tallied, peer_left;
    LayerspanClient *client;
    News news;
    Reply reply;
};

static inline const char *exchange_header(const Exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->http, MHD_HEADER_KIND, name);
}

/* model.c */

bool model_prepare(Loaded *loaded, LayerspanEngine *engine, const LayerspanOptions *options,
                   LayerspanError *error);

/* request.c: starts libmicrohttpd's threads, which take over the listener's socket. */

struct MHD_Daemon *request_start_daemon(Server *server, size_t most_connections);

/* guards.c: finds the route, and applies every rule that needs no body. False if that has led to a
 * reply. */

bool guards_pass(Exchange *exchange, const char *path);
/* 503 unless the server takes work. */
bool guards_check_ready(Exchange *exchange);

/* queue.c: counts memory against --max-queue-bytes, and fails with 413 or 429. */

bool queue_take(Exchange *exchange, size_t bytes);
void queue_release(Exchange *exchange);

/* parameters.c: whether the Content-Type is that, with any parameters. */

bool parameters_have_type(const Exchange *exchange, const char *type);

/* reply.c: turns bytes that are not UTF-8 into question marks. */

void reply_repair_text(char *text);

/* response.c */

enum MHD_Result response_send(Exchange *exchange);
/* Counts and logs it, once. */
void response_tally(Exchange *exchange);

/* work.c: destroys the client. */

void work_end(Exchange *exchange);
