/* The rules that a request must pass before its body is read. */
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "runtime/server/internal.h"

static bool is(const char *text, const char *expected) {
    return text && strcasecmp(text, expected) == 0;
}

static bool starts_with(const char *text, const char *start) {
    return text && strncasecmp(text, start, strlen(start)) == 0;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && is(text + strlen(text) - strlen(end), end);
}

static const Route *route_at(const char *path) {
    for (const Route *route = routes; route < routes + route_count; route++) {
        size_t bytes = strcspn(route->path, "*");
        if (strncmp(path, route->path, bytes) == 0 && (route->path[bytes] || !path[bytes]))
            return route;
    }
    return NULL;
}

static void find_route(Exchange *exchange, const char *path) {
    const char *base = exchange->server->settings.base;
    if (strncmp(path, base, strlen(base)) != 0)
        return;
    exchange->path = path + strlen(base);
    exchange->route = route_at(exchange->path);
    /* A base that ends in /v1 also stands for the /v1 of OpenAI's routes. */
    if (!exchange->route && ends_with(base, "/v1"))
        exchange->route = route_at(exchange->path -= strlen("/v1"));
}

/* A web page can point its own name at a loopback address, but then sends that name. */
static bool check_host(Exchange *exchange) {
    const Settings *settings = &exchange->server->settings;
    bool on_loopback = exchange->server->listener.is_loopback;
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    if (!host || (!on_loopback && !settings->allowed_hosts))
        return true;
    char name[NI_MAXHOST];
    bool bracketed = *host == '[';
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":"),
             host + bracketed);
    HostKind kind = listener_classify(name);
    if ((kind != HOST_NAME && (kind != HOST_OTHER_ADDRESS || !on_loopback)) ||
        is(name, "localhost") || ends_with(name, ".localhost") || is(name, settings->host) ||
        settings_list_has(settings->allowed_hosts, name) ||
        settings_list_has(settings->allowed_hosts, host))
        return true;
    return exchange_fail(
        exchange, 403, "the Host \"%.200s\" is not a name of this server (--allowed-hosts)", name);
}

static bool origin_is_listed(const Exchange *exchange) {
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    return origin && settings_list_has(exchange->server->settings.origins, origin);
}

static void add_cors_headers(Exchange *exchange) {
    const char *origins = exchange->server->settings.origins;
    if (origins)
        exchange_add_header(exchange, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ORIGIN);
    if (!origin_is_listed(exchange))
        return;
    exchange_add_header(
        exchange, "Access-Control-Allow-Origin",
        settings_list_has(origins, "*") ? "*" : exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN));
    exchange_add_header(exchange, "Access-Control-Expose-Headers", MHD_HTTP_HEADER_RETRY_AFTER);
}

/* Whether a browser says that another site's page made the request. Extensions have origins of
 * other schemes, and a link that the user follows has Sec-Fetch-User. */
static bool is_from_another_site(const Exchange *exchange) {
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    const char *site = exchange_header(exchange, "Sec-Fetch-Site");
    if (is(site, "same-origin") || is(site, "none"))
        return false;
    if (!origin)
        return site && !is(exchange_header(exchange, "Sec-Fetch-Mode"), "cors") &&
               !exchange_header(exchange, "Sec-Fetch-User");
    if (starts_with(origin, "http://") || starts_with(origin, "https://"))
        return !is(exchange_header(exchange, MHD_HTTP_HEADER_HOST), strstr(origin, "://") + 3);
    return is(origin, "null");
}

/* Any page can send a form or load an image, though it cannot read the reply. It can send JSON or
 * a key only after a preflight. */
static bool check_site(Exchange *exchange) {
    if (!(exchange->route->flags & ROUTE_RUNS_MODEL) || exchange->server->settings.has_key ||
        parameters_have_type(exchange, "application/json") || origin_is_listed(exchange) ||
        !is_from_another_site(exchange))
        return true;
    return exchange_fail(exchange, 403, "pages of other sites may not use this server (--cors)");
}

static bool check_path(Exchange *exchange, const char *path) {
    const Settings *settings = &exchange->server->settings;
    if (exchange->route)
        return true;
    bool is_base = strcmp(path, settings->base) == 0;
    if (!*settings->base || (!is_base && strcmp(path, "/") != 0))
        return exchange_fail(exchange, 404, "there is nothing at this path%s%s",
                             *settings->base ? "; the routes are under " : "", settings->base);
    exchange_add_header(exchange, MHD_HTTP_HEADER_LOCATION, settings->home);
    exchange_reply_static(exchange, is_base ? 308 : 307, "text/plain", "", 0);
    return false;
}

static bool check_method(Exchange *exchange) {
    static const char *const lists[] = {[ROUTE_GET] = "GET, HEAD, OPTIONS",
                                        [ROUTE_POST] = "POST, OPTIONS",
                                        [ROUTE_GET | ROUTE_POST] = "GET, HEAD, POST, OPTIONS"};
    const char *allowed = lists[exchange->route->flags & (ROUTE_GET | ROUTE_POST)];
    bool asks = is(exchange->method, "OPTIONS");
    if (!asks && settings_list_has(allowed, exchange->method))
        return true;
    exchange_add_header(exchange, MHD_HTTP_HEADER_ALLOW, allowed);
    if (!asks)
        return exchange_fail(exchange, 405, "this route takes only %s", allowed);
    if (origin_is_listed(exchange)) {
        exchange_add_header(exchange, "Access-Control-Allow-Methods", allowed);
        /* The * does not cover Authorization. */
        exchange_add_header(exchange, "Access-Control-Allow-Headers",
                            "Authorization, Content-Type, X-API-Key, *");
        exchange_add_header(exchange, "Access-Control-Max-Age", "600");
    }
    exchange_reply_static(exchange, 200, "text/plain", "", 0);
    return false;
}

static bool check_key(Exchange *exchange) {
    const Settings *settings = &exchange->server->settings;
    if (!settings->has_key || (exchange->route->flags & ROUTE_NO_KEY))
        return true;
    const char *bearer = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    bearer = starts_with(bearer, "Bearer ") ? bearer + strlen("Bearer") : NULL;
    if (settings_key_matches(settings, bearer ? bearer + strspn(bearer, " ") : NULL) ||
        settings_key_matches(settings, exchange_header(exchange, "X-API-Key")))
        return true;
    exchange_add_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    return exchange_fail_about(exchange, 401, NULL, "invalid_api_key",
                               "the API key is missing or wrong; send it as "
                               "\"Authorization: Bearer KEY\" or \"X-API-Key: KEY\"");
}

bool guards_check_ready(Exchange *exchange) {
    const Server *server = exchange->server;
    Phase phase = server->phase;
    LayerspanError error;
    if (server->has_loaded && !layerspan_engine_check(server->loaded.engine, &error)) {
        /* The cause may name hosts and files. */
        bool is_stranger = server->settings.has_key && (exchange->route->flags & ROUTE_NO_KEY);
        return exchange_fail(exchange, 503, "%s",
                             is_stranger ? "a device has failed" : error.message);
    }
    return phase == PHASE_READY ||
           exchange_fail(exchange, 503, "%s",
                         phase == PHASE_LOADING ? "the model is loading"
                                                : "the server is shutting down");
}

static bool check_room(Exchange *exchange) {
    Server *server = exchange->server;
    if (exchange->route->flags & ROUTE_ANY_TIME)
        return true;
    if (!connection_claim_place(exchange->connection))
        return exchange_fail(exchange, 429, "all %zu connections are in use (--max-connections)",
                             server->settings.max_connections);
    /* Counted first, so that a drain either waits for it or refuses it. */
    server->requests_in_progress++;
    exchange->is_in_progress = guards_check_ready(exchange);
    server->requests_in_progress -= !exchange->is_in_progress;
    return exchange->is_in_progress;
}

bool guards_pass(Exchange *exchange, const char *path) {
    find_route(exchange, path);
    add_cors_headers(exchange);
    return check_host(exchange) && check_path(exchange, path) && check_method(exchange) &&
           check_key(exchange) && check_site(exchange) && check_room(exchange);
}
