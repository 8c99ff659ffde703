/* Gives the server a request as it would come over the wire, after a line that names the model.
 * libmicrohttpd runs on this thread and reads from a socket pair. Jobs are made but never run. */
#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/server/internal.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_REQUEST_BYTES = 64 << 10, MOST_REPLY_BYTES = 16 << 10 };

typedef struct {
    const char *settings[9]; /* names and values in turn, the model's first */
    LayerspanOptions *options;
    LayerspanEngine *engine;
    Server *server;
} Service;

static Service services[] = {
    {{"model", (FIXTURES "/nllb")}},
    {{"model", (FIXTURES "/t5"), "base", "/v1", "allowed-hosts", "mt.example,mt:8080"}},
    {{"model", (FIXTURES "/llama"), "api-key", "key", "cors", "https://site.example"}},
    {{"model", (FIXTURES "/gpt2"), "max-queue-bytes", "65536", "max-body-bytes", "8192"}},
};
static const Service *const services_end = services + sizeof services / sizeof *services;
static bool is_asking, reached_model;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
struct MHD_Daemon *__wrap_MHD_start_daemon(unsigned flags, uint16_t port,
                                           MHD_AcceptPolicyCallback policy, void *policy_user,
                                           MHD_AccessHandlerCallback handler, void *user, ...) {
    flags &= ~(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD);
    va_list options;
    va_start(options, user);
    struct MHD_Daemon *daemon =
        MHD_start_daemon_va(flags, port, policy, policy_user, handler, user, options);
    va_end(options);
    return daemon;
}

void __real_layerspan_jobs_start(LayerspanJob *const *jobs, size_t count);

void __wrap_layerspan_jobs_start(LayerspanJob *const *jobs, size_t count) {
    reached_model = true;
    for (size_t i = 0; is_asking && i < count; i++)
        layerspan_job_cancel(jobs[i]);
    __real_layerspan_jobs_start(jobs, count);
}
// NOLINTEND(bugprone-reserved-identifier)

static void ignore(const char *line) {
    (void)line;
}

static void stop_services(void) {
    for (Service *each = services; each < services_end; each++) {
        server_destroy(each->server);
        layerspan_engine_destroy(each->engine);
        layerspan_options_destroy(each->options);
    }
}

static void set_options(LayerspanOptions *options, const char *const *settings) {
    LayerspanError error;
    for (; *settings; settings += 2)
        if (!layerspan_options_set(options, settings[0], settings[1], &error))
            abort();
}

static void start_services(void) {
    static const char *const common[] = {
        "port",          "0",    "threads",    "1",    "devices", "cpu",
        "any-languages", "true", "statistics", "true", NULL};
    unsetenv("LAYERSPAN_API_KEY");
    for (Service *each = services; each < services_end; each++) {
        LayerspanError error;
        each->options = layerspan_options_create(&error);
        set_options(each->options, common);
        set_options(each->options, each->settings);
        each->server = server_create(each->options, ignore, &error);
        each->engine = layerspan_engine_create(each->options, NULL, &error);
        if (!each->server || !each->engine || !server_open(each->server, each->engine, &error))
            abort();
    }
    atexit(stop_services);
    is_asking = true;
}

static void send_all(int peer, const void *bytes, size_t size) {
    if (send(peer, bytes, size, 0) != (ssize_t)size)
        abort();
}

/* Few mutations would keep a Content-Length right, so a body gets one if it has none. */
static void send_request(int peer, const char *text, size_t size) {
    const char *gap = memmem(text, size, "\r\n\r\n", 4);
    size_t head = gap ? (size_t)(gap - text) : size;
    send_all(peer, text, head);
    if (gap && !memmem(text, head, "-Length:", 8) && !memmem(text, head, "-Encoding:", 10))
        dprintf(peer, "\r\nContent-Length: %zu", size - head - 4);
    send_all(peer, text + head, size - head);
    shutdown(peer, SHUT_WR);
}

/* The start of all that the server sends before it closes the connection. */
static const char *converse(Server *server, const char *text, size_t size) {
    static char reply[MOST_REPLY_BYTES + 1], rest[MOST_REPLY_BYTES];
    int ends[2];
    struct sockaddr address = {AF_UNIX};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0 ||
        !MHD_add_connection(server->daemon, ends[0], &address, sizeof address))
        abort();
    send_request(ends[1], text, size);
    size_t kept = 0;
    ssize_t bytes;
    do {
        MHD_run(server->daemon);
        size_t room = MOST_REPLY_BYTES - kept;
        bytes = recv(ends[1], room ? reply + kept : rest, room ? room : sizeof rest, 0);
        kept += room ? MAX(bytes, 0) : 0;
    } while (bytes > 0 || connections_count(server->connections));
    close(ends[1]);
    reply[kept] = '\0';
    return reply;
}

/* libmicrohttpd's own refusals have no type. Ours are JSON, and never the server's fault. */
static void check_reply(const char *reply, long status) {
    const char *body = strstr(reply, "\r\n\r\n");
    if (!body || !memmem(reply, body - reply, "application/json", strlen("application/json")))
        return;
    assert(status < 500);
    if (body[4] != '{' || strlen(reply) == MOST_REPLY_BYTES) /* for HEAD, or too long to keep */
        return;
    json_auto_t *object = json_loads(body, JSON_DISABLE_EOF_CHECK, NULL);
    assert(object && (status >= 400) == (json_object_get(object, "error") != NULL));
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    if (!is_asking)
        start_services();
    const char *text = (const char *)bytes, *request = memchr(text, '\n', size);
    if (!request || size > MOST_REQUEST_BYTES)
        return false;
    request++;
    const Service *service = services_end - 1;
    while (service > services && *basename(service->settings[1]) != *text)
        service--;
    reached_model = false;
    const char *reply = converse(service->server, request, size - (request - text));
    assert(!service->server->queue_bytes && !service->server->requests_in_progress);
    long status = *reply ? strtol(reply + strlen("HTTP/1.1"), NULL, 10) : 400;
    check_reply(reply, status);
    return reached_model || status < 400;
}
