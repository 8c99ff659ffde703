/* Moves activations from one stage to the next.
 *
 * All transfers have one global order. Each device's thread makes its own sends and receives in
 * that order and skips none; a transfer within one device is a send and then its receive. */
#pragma once

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One direction between two devices, which may be the same one. */
typedef struct {
    Device *from, *to;
} Link;

typedef struct {
    const Link *links; /* copied; several may join the same devices */
    int link_count;
    int lanes;        /* micro-batches in flight */
    size_t max_bytes; /* of one transfer */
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
    /* Any thread: makes waiting and later transfers fail, and frees devices stuck in one. */
    void (*abort)(Transport *transport);
};

/* Joins any two devices of this process: a copy within a device, else through host memory. */
extern const TransportKind local_transport;

/* The host memory that local_transport takes for a link between two different devices. */
static inline size_t local_transport_link_bytes(int lanes, size_t max_bytes) {
    return (size_t)lanes * max_bytes;
}

/* The name of the `const TransportKind` for NCCL that the CUDA module exports. */
#define NCCL_TRANSPORT_SYMBOL "layerspan_nccl_transport"

/* Sends a pattern over one link and compares it, under a deadline. The devices are idle. */
bool transport_probe(const TransportKind *kind, Link link, Error *error);

#ifdef __cplusplus
}
#endif
