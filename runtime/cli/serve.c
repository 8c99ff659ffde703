/* `serve`: loads the model behind a server that already listens, and runs until a signal. */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/cli/console.h"
#include "runtime/cli/loaded.h"
#include "runtime/cli/trace_guard.h"
#include "runtime/server/server.h"

enum { CHECK_MS = 100, CHECKS_PER_TRIM = 20 };

static atomic_bool serving, stop_wanted;

/* While loading there is nothing to finish. */
static void on_signal(int number) {
    if (!serving)
        _exit(0);
    if (atomic_exchange(&stop_wanted, true))
        _exit(128 + number);
}

static void handle_signals(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN); /* a log's reader may go away */
}

/* By default glibc gives threads many heaps, each of which keeps its largest size, and stops
 * returning large blocks to the system once one has been freed. */
static void keep_heap_small(void) {
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

/* Not console_say, which is for one thread. */
static void log_line(const char *line) {
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}

static bool run(Server *server, LayerspanEngine *engine, LayerspanError *error) {
    serving = true;
    if (!server_open(server, engine, error))
        return false;
    for (unsigned check = 1; layerspan_engine_check(engine, error); check++) {
        if (stop_wanted)
            return true;
        if (check % CHECKS_PER_TRIM == 0)
            malloc_trim(0); /* else free pages amid a heap stay, and it creeps up under load */
        poll(NULL, 0, CHECK_MS);
    }
    return false;
}

int command_serve(const Invocation *invocation) {
    LayerspanOptions *options = invocation->options;
    LayerspanError error;
    handle_signals();
    keep_heap_small();
    if (!layerspan_options_get(options, "model"))
        return console_say(LAYERSPAN_INVALID, "serve needs a model: give -m MODEL or -c FILE");
    if (!layerspan_options_set(options, "any-languages", "true", &error) ||
        !layerspan_options_set(options, "statistics", "true", &error))
        return console_error(&error);
    int status = trace_guard_option(options, "config", "config file");
    if (status || (status = trace_guard_option(options, "api-key-file", "file of --api-key-file")))
        return status;
    Server *server = server_create(options, log_line, &error);
    if (!server)
        return console_error(&error);
    Filter no_files = {options, .input.descriptor = -1};
    LayerspanEngine *engine;
    status = loaded_open(&no_files, &engine);
    if (!status && !run(server, engine, &error))
        status = console_error(&error);
    server_destroy(server);
    if (!status && !layerspan_engine_check(engine, &error)) /* while the last requests finished */
        status = console_error(&error);
    loaded_close(&no_files, engine);
    return status ? status : no_files.late_status;
}
