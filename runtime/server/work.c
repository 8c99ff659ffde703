/* An exchange's client, and waiting for its jobs while watching the peer. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/server/internal.h"

enum { SENTENCE_BYTES = 128 }; /* what each after a job's first counts for in the queue */

static void count_news(void *user) {
    News *news = user;
    if (++news->count == news->awaited)
        eventfd_write(news->event, 1);
}

LayerspanClient *exchange_create_client(Exchange *exchange, const LayerspanOptions *options) {
    exchange->unclaimed_bytes = exchange->body_bytes + exchange->query_bytes;
    News *news = &exchange->news;
    news->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (news->event < 0) {
        exchange_fail(exchange, 503, "the server cannot take the request: %s", strerror(errno));
        return NULL;
    }
    LayerspanError error;
    exchange->client = layerspan_client_create(exchange_engine(exchange), options,
                                               &(LayerspanListener){count_news, news}, &error);
    if (!exchange->client) {
        close(news->event);
        exchange_fail_with(exchange, NULL, &error);
    }
    return exchange->client;
}

const char *exchange_missing_language(const Exchange *exchange) {
    if (layerspan_engine_model(exchange_engine(exchange)).needs_source &&
        !layerspan_client_source(exchange->client))
        return "src_lang";
    return layerspan_client_target(exchange->client) ? NULL : "tgt_lang";
}

void work_end(Exchange *exchange) {
    if (!exchange->client)
        return;
    layerspan_client_destroy(exchange->client);
    close(exchange->news.event);
}

/* Sleeps until there is news, or the time is up. False if the work is no longer wanted. */
static bool watch(Exchange *exchange, int timeout_ms) {
    struct pollfd watched[] = {{exchange->connection->socket, POLLRDHUP},
                               {exchange->server->giving_up, POLLIN},
                               {exchange->news.event, POLLIN}};
    if (poll(watched, 3, timeout_ms) < 0)
        return errno == EINTR || exchange_out_of_memory(exchange);
    exchange->peer_left |= watched[0].revents != 0;
    if (exchange->peer_left)
        return exchange_fail(exchange, 400, "the connection was closed before the reply");
    if (watched[1].revents)
        return exchange_fail(exchange, 503, "the server shut down before it could finish");
    eventfd_t ignored;
    if (watched[2].revents)
        eventfd_read(exchange->news.event, &ignored);
    return true;
}

static bool wait_for_count(Exchange *exchange, size_t count) {
    News *news = &exchange->news;
    news->awaited = count;
    do {
        if (!watch(exchange, news->count < count ? -1 : 0))
            return false;
    } while (news->count < count);
    news->seen = news->count;
    return true;
}

bool exchange_wait(Exchange *exchange) {
    return wait_for_count(exchange, exchange->news.seen + 1);
}

/* Each job that has not ended will add to the count, so one wake-up usually does for them all. */
bool exchange_wait_jobs(Exchange *exchange, LayerspanJob *const *jobs, size_t count) {
    layerspan_jobs_start(jobs, count);
    for (;;) {
        size_t before = exchange->news.count, unfinished = 0;
        for (size_t i = 0; i < count; i++)
            unfinished += jobs[i] && !layerspan_job_statistics(jobs[i]).ended;
        if (!unfinished)
            return true;
        if (!wait_for_count(exchange, before + unfinished))
            return false;
    }
}

LayerspanJob *exchange_create_job(Exchange *exchange, const char *subject, LayerspanText text) {
    if (text.bytes > LAYERSPAN_MAX_TEXT_BYTES) {
        exchange_fail(exchange, 413, "%s has %zu bytes, and one text may have %zu", subject,
                      text.bytes, LAYERSPAN_MAX_TEXT_BYTES);
        return NULL;
    }
    /* A request has been counted for its texts once, but may ask for several jobs of each. */
    size_t counted = MIN(text.bytes, exchange->unclaimed_bytes);
    exchange->unclaimed_bytes -= counted;
    if (!queue_take(exchange, text.bytes - counted))
        return NULL;
    LayerspanError error;
    LayerspanJob *job = layerspan_job_create_for(exchange->client, text, &error);
    if (!job) {
        exchange_fail_with(exchange, subject, &error);
        return NULL;
    }
    size_t sentences = layerspan_job_statistics(job).sentences;
    if (sentences < 2 ||
        (queue_take(exchange, (sentences - 1) * SENTENCE_BYTES) && watch(exchange, 0)))
        return job;
    layerspan_job_destroy(job);
    return NULL;
}
