#include "runtime/ranks/post.h"

#include <dlfcn.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "kernels/module.h"

/* MPI has to be polled. A nap is a small part of the time for which nothing has happened, so it
 * adds little to any wait and takes little from a stage that shares the core. */
enum { SHORTEST_NAP_NS = 10000, LONGEST_NAP_NS = 1000000, NAPS_PER_WAIT = 16 };
enum { HALT_PATIENCE_NS = 30000000 };

static struct {
    const MpiCalls *mpi;
    pthread_t thread;
    sem_t parking;
    /* The thread's own. */
    Message **messages;
    void **requests;
    size_t count, message_capacity, request_capacity;
    int64_t active_ns;

    pthread_mutex_t lock; /* guards what follows, and the messages' private parts */
    pthread_cond_t wanted, changed;
    STAILQ_HEAD(, Message) queued;
    int rank, ranks;
    bool withdrawals, closing, halted, parked;
    Error failure;
} post = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .wanted = PTHREAD_COND_INITIALIZER,
          .changed = PTHREAD_COND_INITIALIZER,
          .queued = STAILQ_HEAD_INITIALIZER(post.queued)};

static void end_message(Message *message) {
    message->underway = false;
    if (message->waiter)
        pthread_cond_signal(message->waiter);
}

static void end_all(void) {
    post.halted = true;
    for (size_t i = 0; i < post.count; i++)
        end_message(post.messages[i]);
    for (Message *message = STAILQ_FIRST(&post.queued); message;
         message = STAILQ_NEXT(message, queue))
        end_message(message);
    pthread_cond_signal(&post.changed);
}

static void note_activity(const Message *message) {
    if (!message->routine)
        post.active_ns = clock_ns();
}

static bool begin_queued(Error *error) {
    for (Message *message; !post.failure.status && (message = STAILQ_FIRST(&post.queued));) {
        if (!memory_reserve(&post.messages, &post.message_capacity, post.count + 1,
                            sizeof *post.messages, error) ||
            !memory_reserve(&post.requests, &post.request_capacity, post.count + 1,
                            sizeof *post.requests, error))
            return false;
        STAILQ_REMOVE_HEAD(&post.queued, queue);
        post.messages[post.count++] = message;
        pthread_mutex_unlock(&post.lock);
        bool begun = post.mpi->begin(&message->envelope, &post.requests[post.count - 1], error);
        pthread_mutex_lock(&post.lock);
        if (!begun)
            return false;
        note_activity(message);
    }
    return true;
}

static void cancel_withdrawn(void) {
    for (size_t i = 0; post.withdrawals && i < post.count; i++) {
        if (post.messages[i]->withdrawn)
            post.mpi->cancel(&post.requests[i]);
        post.messages[i]->withdrawn = false;
    }
    post.withdrawals = false;
}

static void nap(void) {
    int64_t now_ns = clock_ns(), nap_ns = (now_ns - post.active_ns) / NAPS_PER_WAIT;
    struct timespec end = clock_moment(now_ns + MIN(MAX(nap_ns, SHORTEST_NAP_NS), LONGEST_NAP_NS));
    pthread_cond_clockwait(&post.wanted, &post.lock, CLOCK_MONOTONIC, &end);
}

static bool take_turn(Error *error) {
    if (!begin_queued(error))
        return false;
    cancel_withdrawn();
    int ended = NO_REQUEST;
    pthread_mutex_unlock(&post.lock);
    bool ok = !post.count || post.mpi->test(post.requests, (int)post.count, &ended, error);
    pthread_mutex_lock(&post.lock);
    if (ok && ended != NO_REQUEST) {
        note_activity(post.messages[ended]);
        end_message(post.messages[ended]);
        post.messages[ended] = post.messages[--post.count];
        post.requests[ended] = post.requests[post.count];
    } else if (ok && STAILQ_EMPTY(&post.queued)) {
        nap();
    }
    return ok;
}

static void *run(void *unused) {
    Error error;
    int rank = 0, ranks = 0;
    bool ok = post.mpi->start(&rank, &ranks, &error);
    pthread_mutex_lock(&post.lock);
    post.rank = rank;
    post.ranks = ranks;
    pthread_cond_signal(&post.changed);
    while (ok && !post.failure.status && !post.closing)
        ok = take_turn(&error);
    if (!ok && !post.failure.status)
        post.failure = error;
    if (post.failure.status)
        end_all();
    bool finishes = !post.halted;
    pthread_mutex_unlock(&post.lock);
    free(post.messages);
    free(post.requests);
    if (finishes)
        post.mpi->finish();
    return unused;
}

static bool load_module(Error *error) {
    char path[PATH_MAX];
    if (!module_find("layerspan-mpi.so", path, error))
        return false;
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    post.mpi = module ? dlsym(module, MPI_CALLS_SYMBOL) : NULL;
    return post.mpi || error_set(error, STATUS_FAILED, "%s", dlerror());
}

bool post_open(int *rank, int *count, Error *error) {
    if (!load_module(error))
        return error_wrap(error, "several ranks need Open MPI, and a build with -Dmpi=enabled");
    if (!thread_start(&post.thread, run, NULL, error))
        return false;
    pthread_mutex_lock(&post.lock);
    while (!post.ranks && !post.halted)
        pthread_cond_wait(&post.changed, &post.lock);
    *rank = post.rank;
    *count = post.ranks;
    pthread_mutex_unlock(&post.lock);
    return post_check(error);
}

void post_close(int patience_ms) {
    pthread_mutex_lock(&post.lock);
    post.closing = true;
    pthread_mutex_unlock(&post.lock);
    struct timespec end = clock_moment(clock_ns() + patience_ms * INT64_C(1000000));
    if (!post.parked)
        pthread_clockjoin_np(post.thread, NULL, CLOCK_MONOTONIC, &end);
}

void post_begin(Message *message, Envelope envelope) {
    pthread_mutex_lock(&post.lock);
    *message = (Message){envelope, message->routine, .underway = !post.halted};
    if (message->underway) {
        STAILQ_INSERT_TAIL(&post.queued, message, queue);
        pthread_cond_signal(&post.wanted);
    }
    pthread_mutex_unlock(&post.lock);
}

bool post_wait(Message *message, Error *error) {
    pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&post.lock);
    message->waiter = &ended;
    while (message->underway)
        pthread_cond_wait(&ended, &post.lock);
    message->waiter = NULL;
    pthread_mutex_unlock(&post.lock);
    return post_check(error);
}

bool post_is_underway(const Message *message) {
    pthread_mutex_lock(&post.lock);
    bool underway = message->underway;
    pthread_mutex_unlock(&post.lock);
    return underway;
}

void post_withdraw(Message *message) {
    Error ignored;
    pthread_mutex_lock(&post.lock);
    message->withdrawn = message->underway && message->envelope.kind == MESSAGE_RECEIVE;
    post.withdrawals |= message->withdrawn;
    pthread_mutex_unlock(&post.lock);
    post_wait(message, &ignored);
}

bool post_exchange(Envelope envelope, Error *error) {
    Message message = {0};
    post_begin(&message, envelope);
    return post_wait(&message, error);
}

static void stay_parked(int number) {
    (void)number;
    sem_post(&post.parking);
    for (;;)
        pause();
}

/* Open MPI does not return from a call in which it finds a connection broken. Nobody may be
 * released while it could still write to their data, so the thread is stopped where it is. */
static void park(void) {
    sem_init(&post.parking, 0, 0);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = stay_parked}, NULL);
    pthread_kill(post.thread, SIGRTMIN);
    while (sem_wait(&post.parking) != 0)
        continue;
    post.parked = true;
    end_all();
}

void post_halt(const Error *cause) {
    pthread_mutex_lock(&post.lock);
    if (!post.failure.status)
        post.failure = *cause;
    struct timespec end = clock_moment(clock_ns() + HALT_PATIENCE_NS);
    while (!post.halted &&
           !pthread_cond_clockwait(&post.changed, &post.lock, CLOCK_MONOTONIC, &end))
        continue;
    if (!post.halted)
        park();
    pthread_mutex_unlock(&post.lock);
}

bool post_check(Error *error) {
    pthread_mutex_lock(&post.lock);
    bool healthy = !post.failure.status;
    if (!healthy)
        *error = post.failure;
    pthread_mutex_unlock(&post.lock);
    return healthy;
}
