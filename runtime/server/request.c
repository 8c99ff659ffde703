/* libmicrohttpd's callbacks: the life of a connection, and of each request on it. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/server/internal.h"

enum {
    /* For the request line and headers. Half of it is the first read buffer. */
    CONNECTION_MEMORY_BYTES = 256 << 10,
    /* Below a huge page. The deepest user is jansson, whose nesting is limited. */
    STACK_BYTES = 1 << 20,
};

typedef struct {
    Connection connection;
    Exchange exchange; /* zero between requests */
} Peer;

static Peer *peer_of(struct MHD_Connection *http) {
    return MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void end_exchange(Exchange *exchange) {
    if (!exchange->server)
        return;
    Reply *reply = &exchange->reply;
    if (reply->stream.produce) {
        exchange->peer_left |= !reply->stream_ended;
        response_tally(exchange);
        reply->stream.destroy(reply->stream.state);
    }
    work_end(exchange);
    json_decref(exchange->parameters);
    free(reply->owned_data);
    free(reply->part.data);
    free(exchange->query);
    free(exchange->body);
    queue_release(exchange);
    exchange->server->requests_in_progress -= exchange->is_in_progress;
    *exchange = (Exchange){0};
}

static void on_connection(void *user, struct MHD_Connection *http, void **context,
                          enum MHD_ConnectionNotificationCode event) {
    Server *server = user;
    Peer *peer = *context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int socket = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *context = peer = calloc(1, sizeof *peer);
        if (peer)
            connection_add(server->connections, &peer->connection, socket);
        else
            shutdown(socket, SHUT_RDWR);
    } else if (peer) {
        end_exchange(&peer->exchange);
        connection_remove(&peer->connection);
        free(peer);
    }
}

/* The only callback that sees the query as it was sent. */
static void *on_request_line(void *user, const char *target, struct MHD_Connection *http) {
    Peer *peer = peer_of(http);
    if (!peer)
        return NULL;
    Exchange *exchange = &peer->exchange;
    end_exchange(exchange);
    *exchange = (Exchange){user, &peer->connection, http, clock_seconds()};
    connection_restart_clock(exchange->connection);
    const char *mark = target ? strchrnul(target, '?') : NULL;
    exchange->path_has_nul = mark && memmem(target, mark - target, "%00", strlen("%00"));
    if (!mark || !*mark)
        return exchange;
    exchange->query_bytes = strlen(mark + 1);
    exchange->query = strdup(mark + 1);
    return exchange->query ? exchange : NULL;
}

static bool check_body_size(Exchange *exchange, size_t bytes) {
    size_t limit = exchange->server->settings.max_body_bytes;
    return bytes <= limit ||
           exchange_fail(exchange, 413,
                         "the body is over the limit of %zu bytes (--max-body-bytes)", limit);
}

/* Version 0.9.75 takes both, though a proxy may then see the body end elsewhere. */
static bool check_framing(Exchange *exchange, const char *length, const char *encoding) {
    return !encoding || (!length && strcasecmp(encoding, "chunked") == 0) ||
           exchange_fail(exchange, 400,
                         "a body needs either a Content-Length or \"Transfer-Encoding: chunked\"");
}

static bool grow_body(Exchange *exchange, size_t capacity) {
    if (!queue_take(exchange, capacity - exchange->body_capacity))
        return false;
    char *body = realloc(exchange->body, capacity + 1);
    if (!body)
        return exchange_out_of_memory(exchange);
    exchange->body = body;
    exchange->body_capacity = capacity;
    body[exchange->body_bytes] = '\0';
    return true;
}

static enum MHD_Result on_headers(Exchange *exchange, const char *method, const char *path) {
    exchange->method = method;
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *encoding = exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    size_t bytes = length ? strtoull(length, NULL, 10) : 0;
    exchange->is_post = strcasecmp(method, MHD_HTTP_METHOD_POST) == 0;
    /* A NUL ends the decoded path, whose start might have a route. */
    bool passed = guards_pass(exchange, exchange->path_has_nul ? "" : path) &&
                  check_framing(exchange, length, encoding) && check_body_size(exchange, bytes) &&
                  (!bytes || !exchange->is_post || grow_body(exchange, bytes));
    /* A reply from this call closes the connection, which is right only if it saves reading. */
    exchange->is_answered_early = !passed && (bytes || encoding);
    return exchange->is_answered_early ? response_send(exchange) : MHD_YES;
}

/* libmicrohttpd takes no reply in the middle of a body, so a refused one is read and dropped. */
static void on_body(Exchange *exchange, const char *data, size_t bytes) {
    if (exchange->reply.status || !exchange->is_post)
        return;
    connection_credit(exchange->connection, bytes);
    size_t needed = exchange->body_bytes + bytes;
    size_t roomy = MIN(needed + needed / 4, exchange->server->settings.max_body_bytes);
    if (check_body_size(exchange, needed) &&
        (needed <= exchange->body_capacity || grow_body(exchange, roomy))) {
        memcpy(exchange->body + exchange->body_bytes, data, bytes);
        exchange->body[exchange->body_bytes = needed] = '\0';
    } else {
        free(exchange->body);
        exchange->body = NULL;
        queue_release(exchange);
    }
}

static enum MHD_Result on_request(void *user, struct MHD_Connection *http, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *bytes, void **context) {
    (void)user, (void)http, (void)version;
    Exchange *exchange = *context;
    if (!exchange)
        return MHD_NO;
    if (!exchange->method)
        return on_headers(exchange, method, path);
    if (*bytes) {
        on_body(exchange, data, *bytes);
        *bytes = 0;
        return MHD_YES;
    }
    connection_stop_clock(exchange->connection);
    if (!exchange->reply.status)
        exchange->route->handle(exchange);
    return response_send(exchange);
}

static void on_completion(void *user, struct MHD_Connection *http, void **context,
                          enum MHD_RequestTerminationCode outcome) {
    (void)user, (void)http;
    Exchange *exchange = *context;
    if (!exchange)
        return;
    Connection *connection = exchange->connection;
    bool lingers = exchange->is_answered_early && outcome == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    end_exchange(exchange);
    *context = NULL;
    connection_restart_clock(connection);
    if (lingers)
        connection_linger(connection);
}

struct MHD_Daemon *request_start_daemon(Server *server, size_t most_connections) {
    /* clang-format off */
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, server->listener.socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)most_connections,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_completion, server,
        MHD_OPTION_END);
    /* clang-format on */
}

const char *exchange_path(const Exchange *exchange) {
    return exchange->path;
}

const LayerspanOptions *exchange_options(const Exchange *exchange) {
    return exchange->server->options;
}
