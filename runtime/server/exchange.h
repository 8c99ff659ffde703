/* One request and its reply, as a route sees them.
 *
 * A route runs on its connection's own thread, once the guards have passed and the whole body has
 * arrived, and may block. A function here that returns false or NULL has already set an error as
 * the reply, so the route only frees what it owns and returns. The first reply stands. Whatever
 * these functions return belongs to the exchange. */
#pragma once

#include "runtime/include/layerspan.h"
#include "runtime/server/buffer.h"

typedef struct Exchange Exchange;

/* The request. */

/* Decoded, without --base and the query. */
const char *exchange_path(const Exchange *exchange);
/* The server's own. */
const LayerspanOptions *exchange_options(const Exchange *exchange);
/* NULL in a route with ROUTE_ANY_TIME, until the model has loaded. */
LayerspanEngine *exchange_engine(const Exchange *exchange);

/* The model's hub id, or the last part of its folder's path. */
const char *exchange_model_name(const Exchange *exchange);

/* The body as a JSON object, whatever its Content-Type. Its strings are UTF-8 without NULs. */
json_t *exchange_json(Exchange *exchange);
/* The same from a GET's query, or a POST's JSON or form. Every field called `list` in a query or
 * form is gathered in an array; of any other name, the first counts. */
json_t *exchange_parameters(Exchange *exchange, const char *list);

/* The model. Tokens are counted for /metrics by the engine, and cancellations by the waits. */

/* Applies the limits on items and on the queue. Call it before making that many jobs. */
bool exchange_admit(Exchange *exchange, size_t items);
/* At most one for each exchange; `options` may be NULL. Destroy its jobs before the route returns,
 * or in a stream's `destroy`. */
LayerspanClient *exchange_create_client(Exchange *exchange, const LayerspanOptions *options);
/* "src_lang" or "tgt_lang" if that client cannot translate without it, else NULL. Sets no error. */
const char *exchange_missing_language(const Exchange *exchange);
/* A job of that client, within the limits on a text and on the queue, for the caller to destroy.
 * `subject`, such as "source[2]", names the text in errors. */
LayerspanJob *exchange_create_job(Exchange *exchange, const char *subject, LayerspanText text);
/* Sleeps until the client's listener has been called since this last returned. False if the peer
 * has gone or the server will wait no longer. */
bool exchange_wait(Exchange *exchange);
/* Starts the jobs together and sleeps until all have ended. NULL entries are skipped. Fails as
 * exchange_wait does. */
bool exchange_wait_jobs(Exchange *exchange, LayerspanJob *const *jobs, size_t count);

/* The reply. */

/* Call it before or after setting the reply. Both strings must last as long as the exchange. */
void exchange_add_header(Exchange *exchange, const char *name, const char *value);
/* `data` is not copied, and must last as long as the server. */
void exchange_reply_static(Exchange *exchange, unsigned status, const char *type, const void *data,
                           size_t bytes);
/* Takes the buffer's data, even if it has failed. */
void exchange_reply_text(Exchange *exchange, unsigned status, const char *type, Buffer text);
/* Takes the reference. NULL means that memory ran out. */
void exchange_reply_json(Exchange *exchange, unsigned status, json_t *body);

/* A reply of status 200 that is sent as it is made, after the route has returned. */
typedef struct {
    /* Writes the next part, and may wait for it. False if that was the last. */
    bool (*produce)(void *state, Buffer *out);
    /* Called once in any case, on the connection's thread, before the client is destroyed. */
    void (*destroy)(void *state);
    void *state;
} ExchangeStream;

void exchange_reply_stream(Exchange *exchange, const char *type, ExchangeStream stream);

/* Errors, in the route's dialect. They return false. 429 and 503 get a Retry-After. Messages may
 * quote the request, and are never logged. */

bool exchange_fail(Exchange *exchange, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* With the "param" and "code" of OpenAI's errors; either may be NULL. */
bool exchange_fail_about(Exchange *exchange, unsigned status, const char *parameter,
                         const char *code, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
/* 503 for LAYERSPAN_FAILED, else 400. `subject`, such as "source[2]", may be NULL. */
bool exchange_fail_with(Exchange *exchange, const char *subject, const LayerspanError *error);
bool exchange_out_of_memory(Exchange *exchange);

/* Once a stream has begun, the first error cannot become the reply. This is its body, one line of
 * JSON, for the stream to send; or NULL. */
const char *exchange_stream_error(const Exchange *exchange);
