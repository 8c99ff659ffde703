/* Setting an exchange's reply. */
#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/utf8.h>

#include "runtime/server/internal.h"

#define JSON_TYPE "application/json"

void exchange_add_header(Exchange *exchange, const char *name, const char *value) {
    Reply *reply = &exchange->reply;
    assert(reply->header_count < MOST_HEADERS);
    reply->headers[reply->header_count].name = name;
    reply->headers[reply->header_count++].value = value;
}

static void set_reply(Reply *reply, unsigned status, const char *type, const char *data,
                      size_t bytes, char *owned_data) {
    if (!reply->status) {
        reply->type = type;
        reply->data = data;
        reply->bytes = bytes;
    } else if (reply->stream.produce && !reply->stream_error) {
        reply->stream_error = data;
    } else {
        free(owned_data);
        return;
    }
    reply->status = status; /* too late for a stream's peer, but not for the tally */
    reply->owned_data = owned_data;
}

void exchange_reply_static(Exchange *exchange, unsigned status, const char *type, const void *data,
                           size_t bytes) {
    set_reply(&exchange->reply, status, type, data, bytes, NULL);
}

bool exchange_out_of_memory(Exchange *exchange) {
    static const char plain[] = "{\"error\":\"out of host memory\"}\n";
    static const char nested[] = "{\"error\":{\"message\":\"out of host memory\","
                                 "\"type\":\"server_error\",\"param\":null,\"code\":null}}\n";
    const char *text = exchange->route && (exchange->route->flags & ROUTE_OPENAI) ? nested : plain;
    exchange_reply_static(exchange, 503, JSON_TYPE, text, strlen(text));
    return false;
}

void exchange_reply_text(Exchange *exchange, unsigned status, const char *type, Buffer text) {
    if (text.failed) {
        free(text.data);
        exchange_out_of_memory(exchange);
    } else {
        set_reply(&exchange->reply, status, type, text.data, text.bytes, text.data);
    }
}

void exchange_reply_json(Exchange *exchange, unsigned status, json_t *body) {
    Buffer text = {0};
    buffer_add_json(&text, body);
    json_decref(body);
    exchange_reply_text(exchange, status, JSON_TYPE, text);
}

void exchange_reply_stream(Exchange *exchange, const char *type, ExchangeStream stream) {
    if (exchange->reply.status) {
        stream.destroy(stream.state);
        return;
    }
    exchange_reply_static(exchange, 200, type, "", 0);
    exchange->reply.stream = stream;
    /* Or nginx would hold the parts back. */
    exchange_add_header(exchange, "X-Accel-Buffering", "no");
}

const char *exchange_stream_error(const Exchange *exchange) {
    return exchange->reply.stream_error;
}

void reply_repair_text(char *text) {
    int32_t bytes = (int32_t)strlen(text);
    for (int32_t end = 0; end < bytes;) {
        int32_t start = end;
        UChar32 character;
        U8_NEXT(text, end, bytes, character);
        if (character < 0)
            memset(text + start, '?', end - start);
    }
}

static json_t *error_json(const Exchange *exchange, unsigned status, const char *parameter,
                          const char *code, const char *message) {
    bool is_openai = exchange->route ? exchange->route->flags & ROUTE_OPENAI
                                     : exchange->path && !*exchange->server->settings.base &&
                                           strncmp(exchange->path, "/v1/", strlen("/v1/")) == 0;
    if (!is_openai)
        return json_pack("{ss}", "error", message);
    const char *type = status >= 500   ? "server_error"
                       : status == 429 ? "rate_limit_error"
                                       : "invalid_request_error";
    return json_pack("{s{ss ss ss? ss?}}", "error", "message", message, "type", type, "param",
                     parameter, "code", code);
}

static void fail(Exchange *exchange, unsigned status, const char *parameter, const char *code,
                 const char *format, va_list arguments) {
    char message[2048];
    vsnprintf(message, sizeof message, format, arguments);
    reply_repair_text(message); /* it may quote bad bytes, or end inside a character */
    exchange_reply_json(exchange, status, error_json(exchange, status, parameter, code, message));
}

bool exchange_fail(Exchange *exchange, unsigned status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(exchange, status, NULL, NULL, format, arguments);
    va_end(arguments);
    return false;
}

bool exchange_fail_about(Exchange *exchange, unsigned status, const char *parameter,
                         const char *code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(exchange, status, parameter, code, format, arguments);
    va_end(arguments);
    return false;
}

bool exchange_fail_with(Exchange *exchange, const char *subject, const LayerspanError *error) {
    return exchange_fail(exchange, error->status == LAYERSPAN_FAILED ? 503 : 400, "%s%s%s",
                         subject ? subject : "", subject ? ": " : "", error->message);
}
