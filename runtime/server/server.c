#include "runtime/server/server.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/server/failure.h"
#include "runtime/server/internal.h"

enum {
    SURPLUS_CONNECTIONS = 256, /* accepted beyond the limit, to be told so */
    OTHER_DESCRIPTORS = 256,   /* for checkpoints, drivers and downloads */
    LAST_WORDS_SECONDS = 2,
};

static void say(const Server *server, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static void say(const Server *server, const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    server->log(line);
}

/* A connection within the limit has a socket and an eventfd. */
static bool reserve_descriptors(Server *server, LayerspanError *error) {
    const size_t fixed = SURPLUS_CONNECTIONS + OTHER_DESCRIPTORS;
    size_t *connections = &server->settings.max_connections;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(fixed + 2 * *connections, limit.rlim_max));
    if (limit.rlim_cur < fixed + 2 || setrlimit(RLIMIT_NOFILE, &limit) != 0)
        return FAILURE(error, LAYERSPAN_FAILED,
                       "a server needs at least %zu file descriptors; raise `ulimit -n`",
                       fixed + 2);
    if (limit.rlim_cur < fixed + 2 * *connections) {
        *connections = (limit.rlim_cur - fixed) / 2;
        say(server, "`ulimit -n` allows only %zu connections at once", *connections);
    }
    return true;
}

static bool start(Server *server, LayerspanError *error) {
    Settings *settings = &server->settings;
    if (!settings_read(settings, server->options, error) || !reserve_descriptors(server, error))
        return false;
    server->tally = tally_create();
    if (!server->tally || (server->giving_up = eventfd(0, EFD_CLOEXEC)) < 0)
        return FAILURE(error, LAYERSPAN_FAILED, "cannot start the server: %s", strerror(errno));
    server->connections =
        connections_create(settings->max_connections, settings->client_timeout_seconds, error);
    if (!server->connections ||
        !listener_open(&server->listener, settings->host, settings->port, error))
        return false;
    server->daemon = request_start_daemon(server, settings->max_connections + SURPLUS_CONNECTIONS);
    return server->daemon ||
           FAILURE(error, LAYERSPAN_FAILED, "libmicrohttpd cannot start: %s", strerror(errno));
}

static void say_who_can_connect(const Server *server) {
    const Listener *listener = &server->listener;
    say(server, "listening on http://%s:%u%s while the model loads", listener->address,
        listener->port, server->settings.home);
    if (listener->is_loopback)
        say(server, "only this machine can connect; for others, add --host 0.0.0.0%s",
            server->settings.has_key ? "" : " and --api-key-file FILE");
    else if (!server->settings.has_key)
        say(server, "warning: there is no API key, so anyone who can reach this address can use "
                    "the model; add --api-key-file FILE");
}

Server *server_create(const LayerspanOptions *options, void (*log)(const char *line),
                      LayerspanError *error) {
    Server *server = malloc(sizeof *server);
    if (!server) {
        (void)OUT_OF_MEMORY(error);
        return NULL;
    }
    *server = (Server){options, .log = log, .start_seconds = clock_seconds(), .giving_up = -1};
    if (!start(server, error)) {
        server_destroy(server);
        return NULL;
    }
    say_who_can_connect(server);
    return server;
}

bool server_open(Server *server, LayerspanEngine *engine, LayerspanError *error) {
    if (!model_prepare(&server->loaded, engine, server->options, error))
        return false;
    server->has_loaded = true;
    server->phase = PHASE_READY;
    const Listener *listener = &server->listener;
    say(server, "ready: open http://%s:%u%s",
        listener->is_everywhere ? "localhost" : listener->address, listener->port,
        server->settings.home);
    return true;
}

static void wait_for_requests(const Server *server, double seconds) {
    double deadline = clock_seconds() + seconds;
    while (server->requests_in_progress && clock_seconds() < deadline)
        poll(NULL, 0, 10);
}

static void drain(Server *server) {
    server->phase = PHASE_DRAINING;
    size_t count = server->requests_in_progress;
    if (count)
        say(server, "stopping; requests in progress (%zu) have %.0f s to finish", count,
            server->settings.drain_timeout_seconds);
    wait_for_requests(server, server->settings.drain_timeout_seconds);
    count = server->requests_in_progress;
    if (count)
        say(server, "giving up on the unfinished requests (%zu)", count);
    eventfd_write(server->giving_up, 1);
    wait_for_requests(server, LAST_WORDS_SECONDS);
}

void server_destroy(Server *server) {
    if (!server)
        return;
    if (server->daemon) {
        drain(server);
        MHD_stop_daemon(server->daemon);
    }
    connections_destroy(server->connections);
    if (server->giving_up >= 0)
        close(server->giving_up);
    free(server->tally);
    free(server);
}
