/* Counts the open connections, and shuts down those that miss a deadline. libmicrohttpd's own
 * timeout starts again with every byte, so it cannot end a trickle. Thread-safe. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "runtime/include/layerspan.h"

typedef struct Connections Connections;

/* Its own thread makes the calls that take one. */
typedef struct Connection {
    Connections *all;
    int socket;
    bool is_within_limit;
    _Atomic double deadline_seconds;
    LIST_ENTRY(Connection) link;
} Connection;

Connections *connections_create(size_t limit, double timeout_seconds, LayerspanError *error);
/* Remove them all first. */
void connections_destroy(Connections *all);
size_t connections_count(Connections *all);

/* Starts its clock. Remove it before its socket is closed. */
void connection_add(Connections *all, Connection *connection, int socket);
void connection_remove(Connection *connection);

/* Whether it is among those that the limit allows, or has now become one. */
bool connection_claim_place(Connection *connection);

/* The clock runs while the server waits for the peer, and not while the peer waits for it. */
void connection_restart_clock(Connection *connection);
void connection_stop_clock(Connection *connection);
/* Received bytes earn time, so that a large body may come over a slow link. */
void connection_credit(Connection *connection, size_t bytes);

/* After an early reply, discards what the peer still sends. Closing on unread data would reset the
 * connection, and most clients would then report that instead of the reply. */
void connection_linger(Connection *connection);
