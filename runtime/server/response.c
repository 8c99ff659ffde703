/* Hands an exchange's reply to libmicrohttpd. */
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/server/internal.h"

/* A longer reply goes out block by block, and a reader gets the whole timeout for each. */
enum { BLOCK_BYTES = 64 << 10 };

void response_tally(Exchange *exchange) {
    if (exchange->is_tallied)
        return;
    exchange->is_tallied = true;
    const Server *server = exchange->server;
    unsigned status = exchange->peer_left ? STATUS_PEER_LEFT : exchange->reply.status;
    double seconds = clock_seconds() - exchange->start_seconds;
    tally_add(server->tally, exchange->route, status, seconds);
    if (server->settings.logs_requests) {
        char line[128];
        snprintf(line, sizeof line, "%s %u %.1f ms", tally_label(exchange->route), status,
                 seconds * 1e3);
        server->log(line);
    }
}

static bool produce_part(Exchange *exchange) {
    Reply *reply = &exchange->reply;
    reply->part.bytes = 0;
    connection_stop_clock(exchange->connection);
    reply->stream_ended = !reply->stream.produce(reply->stream.state, &reply->part);
    if (reply->part.failed)
        exchange_out_of_memory(exchange);
    if (reply->stream_ended || reply->part.failed)
        response_tally(exchange);
    reply->data = reply->part.data;
    reply->bytes = reply->part.bytes;
    reply->sent_bytes = 0;
    return !reply->part.failed && !exchange->peer_left;
}

static ssize_t read_reply(void *user, uint64_t position, char *buffer, size_t capacity) {
    (void)position;
    Exchange *exchange = user;
    Reply *reply = &exchange->reply;
    while (reply->sent_bytes == reply->bytes) {
        if (!reply->stream.produce || reply->stream_ended)
            return MHD_CONTENT_READER_END_OF_STREAM;
        if (!produce_part(exchange))
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t bytes = MIN(capacity, reply->bytes - reply->sent_bytes);
    memcpy(buffer, reply->data + reply->sent_bytes, bytes);
    reply->sent_bytes += bytes;
    connection_restart_clock(exchange->connection);
    return (ssize_t)bytes;
}

static struct MHD_Response *create_response(Exchange *exchange) {
    const Reply *reply = &exchange->reply;
    if (reply->stream.produce)
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, read_reply, exchange,
                                                 NULL);
    response_tally(exchange);
    if (reply->bytes > BLOCK_BYTES)
        return MHD_create_response_from_callback(reply->bytes, BLOCK_BYTES, read_reply, exchange,
                                                 NULL);
    /* Now, so that the peer's next request never finds this one still in the queue. */
    queue_release(exchange);
    return MHD_create_response_from_buffer(reply->bytes, (void *)reply->data,
                                           MHD_RESPMEM_PERSISTENT);
}

static void add_default_header(Exchange *exchange, const char *name, const char *value) {
    for (size_t i = 0; i < exchange->reply.header_count; i++)
        if (strcasecmp(exchange->reply.headers[i].name, name) == 0)
            return;
    exchange_add_header(exchange, name, value);
}

enum MHD_Result response_send(Exchange *exchange) {
    Reply *reply = &exchange->reply;
    assert(reply->status);
    add_default_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, reply->type);
    add_default_header(exchange, "X-Content-Type-Options", "nosniff");
    add_default_header(exchange, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (reply->status == 429 || reply->status == 503)
        add_default_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, reply->status == 429 ? "1" : "5");
    if (!exchange->connection->is_within_limit || exchange->server->phase == PHASE_DRAINING)
        add_default_header(exchange, MHD_HTTP_HEADER_CONNECTION, "close");
    connection_restart_clock(exchange->connection);
    struct MHD_Response *response = create_response(exchange);
    if (!response)
        return MHD_NO;
    bool ok = true;
    for (size_t i = 0; i < reply->header_count; i++)
        ok &= MHD_add_response_header(response, reply->headers[i].name, reply->headers[i].value);
    ok = ok && MHD_queue_response(exchange->http, reply->status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}
