#include "runtime/server/connections.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "runtime/server/failure.h"

enum { SLOWEST_BYTES_PER_SECOND = 16 << 10, PATROL_NS = 250000000 };

struct Connections {
    size_t limit;
    double timeout_seconds;
    pthread_t watchdog;
    pthread_mutex_t mutex;
    pthread_cond_t ended;
    bool ending;
    LIST_HEAD(, Connection) list;
    size_t count, within_limit;
};

static void *patrol(void *argument) {
    Connections *all = argument;
    pthread_mutex_lock(&all->mutex);
    while (!all->ending) {
        double now = clock_seconds();
        for (Connection *each = LIST_FIRST(&all->list); each; each = LIST_NEXT(each, link))
            if (each->deadline_seconds < now)
                shutdown(each->socket, SHUT_RDWR);
        struct timespec until = clock_moment(clock_ns() + PATROL_NS);
        pthread_cond_clockwait(&all->ended, &all->mutex, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&all->mutex);
    return NULL;
}

Connections *connections_create(size_t limit, double timeout_seconds, LayerspanError *error) {
    Connections *all = malloc(sizeof *all);
    int cause = ENOMEM;
    if (all) {
        *all = (Connections){limit, timeout_seconds, .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .ended = PTHREAD_COND_INITIALIZER};
        cause = pthread_create(&all->watchdog, NULL, patrol, all);
    }
    if (!cause)
        return all;
    free(all);
    (void)FAILURE(error, LAYERSPAN_FAILED, "cannot start a thread: %s", strerror(cause));
    return NULL;
}

void connections_destroy(Connections *all) {
    if (!all)
        return;
    pthread_mutex_lock(&all->mutex);
    all->ending = true;
    pthread_cond_signal(&all->ended);
    pthread_mutex_unlock(&all->mutex);
    pthread_join(all->watchdog, NULL);
    free(all);
}

size_t connections_count(Connections *all) {
    pthread_mutex_lock(&all->mutex);
    size_t count = all->count;
    pthread_mutex_unlock(&all->mutex);
    return count;
}

void connection_add(Connections *all, Connection *connection, int socket) {
    *connection = (Connection){all, socket};
    connection_restart_clock(connection);
    connection_claim_place(connection);
    pthread_mutex_lock(&all->mutex);
    LIST_INSERT_HEAD(&all->list, connection, link);
    all->count++;
    pthread_mutex_unlock(&all->mutex);
}

void connection_remove(Connection *connection) {
    Connections *all = connection->all;
    pthread_mutex_lock(&all->mutex);
    LIST_REMOVE(connection, link);
    all->count--;
    all->within_limit -= connection->is_within_limit;
    pthread_mutex_unlock(&all->mutex);
}

bool connection_claim_place(Connection *connection) {
    Connections *all = connection->all;
    if (connection->is_within_limit)
        return true;
    pthread_mutex_lock(&all->mutex);
    connection->is_within_limit = all->within_limit < all->limit;
    all->within_limit += connection->is_within_limit;
    pthread_mutex_unlock(&all->mutex);
    return connection->is_within_limit;
}

void connection_restart_clock(Connection *connection) {
    connection->deadline_seconds = clock_seconds() + connection->all->timeout_seconds;
}

void connection_stop_clock(Connection *connection) {
    connection->deadline_seconds = INFINITY;
}

void connection_credit(Connection *connection, size_t bytes) {
    connection->deadline_seconds =
        fmin(connection->deadline_seconds + (double)bytes / SLOWEST_BYTES_PER_SECOND,
             clock_seconds() + connection->all->timeout_seconds);
}

void connection_linger(Connection *connection) {
    shutdown(connection->socket, SHUT_WR);
    struct pollfd peer = {connection->socket, POLLIN};
    char discarded[16 << 10];
    while (clock_seconds() < connection->deadline_seconds) {
        poll(&peer, 1, -1);
        ssize_t bytes = recv(connection->socket, discarded, sizeof discarded, MSG_DONTWAIT);
        if (bytes == 0 || (bytes < 0 && errno != EAGAIN && errno != EINTR))
            return;
    }
}
