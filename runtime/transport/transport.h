/* Moves activations from one stage to the next.
 *
 * All transfers have one global order. Each device's thread makes its own sends and receives in
 * that order and skips none; a transfer within one device is a send and then its receive. */
#pragma once

#include "kernels/backend.h"
#include "partition/topology.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { DEFAULT_DEADLINE_MS = 20000 };

/* One direction between two devices, which may be the same one. A device of another rank is NULL.
 */
typedef struct {
    Device *from, *to;
    int from_rank, to_rank;
} Link;

typedef struct {
    const Link *links; /* copied; several may join the same devices */
    int link_count;
    int lanes;            /* micro-batches in flight */
    size_t max_bytes;     /* of one transfer */
    int deadline_ms;      /* of a link's first transfers; connecting may take three times as long */
    const Topology *host; /* to place host memory near its GPU; may be NULL */
} TransportSetup;

/* A link's lane is used again only after the receiver's work on the last transfer has finished.
 * Until then the caller leaves the sent buffer alone; the receiving buffer is idle beforehand. */
typedef struct {
    int link, lane;
    size_t bytes;
} Transfer;

typedef struct TransportKind TransportKind;

/* Each transport's own struct starts with this. */
typedef struct {
    const TransportKind *kind;
} Transport;

struct TransportKind {
    const char *name;
    /* Connects and warms every link, so that nothing is allocated later. The devices are idle. */
    Transport *(*create)(const TransportSetup *setup, Error *error);
    void (*destroy)(Transport *transport);
    /* Sends what the buffer holds once the work queued on the sender so far is done. */
    bool (*send)(Transport *transport, const Transfer *transfer, const void *buffer, Error *error);
    /* Work queued on the receiver afterwards sees the data. May block until the send is made. */
    bool (*receive)(Transport *transport, const Transfer *transfer, void *buffer, Error *error);
    /* Any thread: reports a failed transfer without waiting. */
    bool (*check)(Transport *transport, Error *error);
    /* Any thread, once all earlier steps have finished: whether the lane's latest transfer has been
     * queued at both ends and its data is computed, so that only the link keeps it from arriving.
     * From another process: whether it is queued here and has not arrived.
     * NULL if transfers are plain copies. */
    bool (*awaits_link)(Transport *transport, const Transfer *transfer, bool *awaits, Error *error);
    /* Any thread: makes waiting and later transfers fail, and frees devices stuck in one, which
     * then compute on rubbish. A thread whose own transfer has failed calls it before it ends,
     * even if another already has: NCCL up to 2.26 keeps that call in the thread's storage. */
    void (*abort)(Transport *transport);
};

/* Joins any two devices of this process: a copy within a device, else through host memory. */
extern const TransportKind local_transport;

/* Joins devices of two ranks through host memory. All ranks create it together, with the same
 * links. Aborting it ends the job. */
extern const TransportKind mpi_transport;

/* The host memory that either of those takes in one process for a link between two different
 * devices. */
static inline size_t local_transport_link_bytes(int lanes, size_t max_bytes) {
    return (size_t)lanes * max_bytes;
}

/* The name of the `const TransportKind` for NCCL that the CUDA module exports. */
#define NCCL_TRANSPORT_SYMBOL "layerspan_nccl_transport"

/* Backend.alloc_host, on the NUMA node of the device if it is a GPU. `host` may be NULL. */
void *transport_alloc_near(const Topology *host, Device *device, size_t bytes, Error *error);

/* DEFAULT_DEADLINE_MS, or what LAYERSPAN_LINK_DEADLINE_MS says. */
bool transport_read_deadline(int *deadline_ms, Error *error);

/* As TransportKind.create, and then every link that touches a GPU must carry a pattern intact
 * within the deadline. */
Transport *transport_create_checked(const TransportKind *kind, const TransportSetup *setup,
                                    Error *error);

/* That check of every link between ranks. They call it together and get the same answer; one
 * that has no end of any link passes NULL. */
bool transport_check_together(Transport *transport, const TransportSetup *setup, Error *error);

/* The same check of any one link, with a transport of its own. The devices are idle. */
bool transport_probe(const TransportKind *kind, Link link, Error *error);

#ifdef __cplusplus
}
#endif
