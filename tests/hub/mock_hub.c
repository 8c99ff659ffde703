#include "tests/hub/mock_hub.h"

#include <arpa/inet.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"

typedef struct {
    bool is_head;
    char path[256], token[64];
    int from_byte;
} Request;

typedef struct {
    int socket, port;
    pthread_t thread;
    void (*serve)(int client, const Request *request);
} Server;

MockHub mock;
static Server hub, storage, twin, closed;
static unsigned char weights[WEIGHTS_BYTES];

static void answer(int client, int status) {
    dprintf(client, "HTTP/1.1 %d Mock\r\nConnection: close\r\n", status);
}

static void refuse(int client, int status, const char *code) {
    answer(client, status);
    if (code)
        dprintf(client, "X-Error-Code: %s\r\n", code);
    dprintf(client, "Content-Length: 4\r\n\r\noops");
}

static void drone(int client) {
    dprintf(client, "%s", mock.storage_opening);
    if (!mock.storage_refrain)
        recv(client, &(char){0}, 1, 0); /* returns when the client gives up */
    while (mock.storage_refrain && dprintf(client, "%s", mock.storage_refrain) > 0)
        continue;
}

static void serve_storage(int client, const Request *request) {
    mock.storage_heads += request->is_head;
    mock.storage_tokens += request->token[0] != '\0';
    if (mock.storage_opening)
        return drone(client);
    if (mock.storage_requests-- <= 0)
        return refuse(client, 503, NULL);
    int from = mock.ignores_range ? 0 : request->from_byte, size = WEIGHTS_BYTES - from;
    answer(client, from ? 206 : 200);
    if (from)
        dprintf(client, "Content-Range: bytes %d-%d/%d\r\n", from, WEIGHTS_BYTES - 1,
                WEIGHTS_BYTES);
    dprintf(client, "ETag: \"storage\"\r\nContent-Length: %d\r\n\r\n", size);
    if (mock.cut_after_bytes && size > mock.cut_after_bytes)
        size = mock.cut_after_bytes;
    mock.storage_bytes += size;
    weights[WEIGHTS_BYTES / 2] ^= mock.corrupts;
    send(client, weights + from, size, 0);
    weights[WEIGHTS_BYTES / 2] = WEIGHTS_BYTES / 2 % 251;
}

static void serve_small(int client, const Request *request, const char *etag, const char *text) {
    answer(client, 200);
    dprintf(client, "etag: W/\"%s\"\r\ncontent-length: %zu\r\n\r\n%s", etag, strlen(text),
            request->is_head ? "" : text);
}

static void serve_file(int client, const char *commit, const char *file) {
    bool is_small = strcmp(file, "config.json") == 0 || strcmp(file, "empty.txt") == 0;
    if (!is_small && strcmp(file, WEIGHTS) != 0)
        return refuse(client, 404, mock.bare_404 ? NULL : "EntryNotFound");
    answer(client, is_small ? 307 : 302);
    dprintf(client, "X-Repo-Commit: %s\r\nContent-Length: 5\r\n", commit);
    if (is_small)
        dprintf(client, "Location: /small/%s\r\n\r\nmoved", file);
    else
        dprintf(client,
                "X-Linked-Etag: \"%s\"\r\nX-Linked-Size: %s\r\n"
                "Location: http://127.0.0.%d:%d/blob\r\n\r\nmoved",
                mock.weights_etag, mock.weights_size, 1 + mock.storage_on_twin,
                (mock.storage_on_twin ? twin : storage).port);
}

static void serve_hub(int client, const Request *request) {
    char revision[64], file[128];
    mock.requests++;
    memcpy(mock.token, request->token, sizeof mock.token);
    if (mock.silent) {
        recv(client, file, 1, 0); /* returns when the client gives up */
    } else if (mock.refusals > 0) {
        mock.refusals--;
        refuse(client, mock.refusal_status, mock.refusal_code);
    } else if (strcmp(request->path, "/small/config.json") == 0) {
        serve_small(client, request, CONFIG_ETAG, CONFIG_TEXT);
    } else if (strcmp(request->path, "/small/empty.txt") == 0) {
        serve_small(client, request, EMPTY_ETAG, "");
    } else if (sscanf(request->path, "/" MODEL "/resolve/%63[^/]/%127s", revision, file) == 2) {
        bool is_main = strcmp(revision, "main") == 0;
        mock.requests_for_main += is_main;
        serve_file(client, is_main ? mock.main_commit : revision, file);
    } else {
        refuse(client, 401, "RepoNotFound");
    }
}

static Request read_request(int client) {
    char text[4096] = "";
    size_t length = 0;
    ssize_t got;
    while (!strstr(text, "\r\n\r\n") &&
           (got = recv(client, text + length, sizeof text - 1 - length, 0)) > 0)
        length += got;
    Request request = {.is_head = text[0] == 'H'};
    sscanf(text, "%*s %255s", request.path);
    const char *token = strstr(text, "\nAuthorization: "), *range = strstr(text, "\nRange: bytes=");
    if (token)
        sscanf(token, "\nAuthorization: %63[^\r]", request.token);
    if (range)
        request.from_byte = (int)strtol(strchr(range, '=') + 1, NULL, 10);
    return request;
}

static void *run_server(void *user) {
    const Server *server = user;
    for (int client; (client = accept(server->socket, NULL, NULL)) >= 0; close(client)) {
        Request request = read_request(client);
        server->serve(client, &request);
    }
    return NULL;
}

static void start_server(Server *server, void (*serve)(int, const Request *)) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (server == &twin)
        address = (struct sockaddr_in){AF_INET, htons(hub.port), {htonl(INADDR_LOOPBACK + 1)}};
    socklen_t size = sizeof address;
    *server = (Server){.socket = socket(AF_INET, SOCK_STREAM, 0), .serve = serve};
    ck_assert_int_ge(server->socket, 0);
    ck_assert_int_eq(bind(server->socket, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(getsockname(server->socket, (struct sockaddr *)&address, &size), 0);
    server->port = ntohs(address.sin_port);
    if (!serve)
        return;
    ck_assert_int_eq(listen(server->socket, 16), 0);
    ck_assert_int_eq(pthread_create(&server->thread, NULL, run_server, server), 0);
}

static void stop_server(const Server *server) {
    shutdown(server->socket, SHUT_RDWR);
    if (server->serve)
        pthread_join(server->thread, NULL);
    close(server->socket);
}

static void set_endpoint(const Server *server) {
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "http://127.0.0.1:%d/", server->port);
    setenv("HF_ENDPOINT", endpoint, true);
}

void mock_start(void) {
    scratch_enter();
    mock = (MockHub){.main_commit = COMMIT,
                     .weights_etag = WEIGHTS_ETAG,
                     .weights_size = "3000000",
                     .storage_requests = INT_MAX};
    for (int i = 0; i < WEIGHTS_BYTES; i++)
        weights[i] = i % 251;
    signal(SIGPIPE, SIG_IGN);
    clearenv(); /* the user's token, cache and proxy stay out of the tests */
    start_server(&hub, serve_hub);
    start_server(&storage, serve_storage);
    start_server(&twin, serve_storage);
    start_server(&closed, NULL);
    set_endpoint(&hub);
    setenv("HF_HOME", "home", true);
}

void mock_stop(void) {
    stop_server(&hub);
    stop_server(&storage);
    stop_server(&twin);
    stop_server(&closed);
    scratch_leave();
}

void mock_disconnect(void) {
    set_endpoint(&closed);
}

bool mock_find(const char *file, char **path, Error *error) {
    AUTO_FREE char *unwanted = NULL;
    Repository *repository = repository_open(MODEL, NULL, error);
    bool ok = repository && repository_find(repository, file, path ? path : &unwanted, error);
    repository_close(repository);
    return ok;
}

void mock_assert_weights(const char *path) {
    size_t size_bytes, matching = 0;
    char *bytes = scratch_read(path, &size_bytes);
    while (matching < size_bytes && (unsigned char)bytes[matching] == matching % 251)
        matching++;
    free(bytes);
    ck_assert_uint_eq(size_bytes, WEIGHTS_BYTES);
    ck_assert_uint_eq(matching, WEIGHTS_BYTES);
}
