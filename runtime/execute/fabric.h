/* A plan's open devices, and the links between its stages. */
#pragma once

#include "runtime/plan/replica.h"
#include "runtime/transport/transport.h"

enum { FABRIC_LOCAL, FABRIC_NCCL, FABRIC_TRANSPORTS };

typedef struct {
    Device *devices[MAX_STAGES]; /* one for each worker */
    int device_count;
    Transport *transports[FABRIC_TRANSPORTS]; /* NULL where no link needs one */
    struct {
        int transport, link;
    } hops[MAX_STAGES][MAX_STAGES]; /* [from][to], where there is a link */
} Fabric;

/* fabric_close is due even if this fails. */
bool fabric_open(Fabric *fabric, const Program *program, const Machine *machine,
                 const Replica *replica, Error *error);
/* Waits for the devices and takes the links down. Memory on the devices is freed after this. */
void fabric_disconnect(Fabric *fabric);
void fabric_close(Fabric *fabric);

bool fabric_send(Fabric *fabric, PlanLink link, int lane, const void *buffer, size_t bytes,
                 Error *error);
bool fabric_receive(Fabric *fabric, PlanLink link, int lane, void *buffer, size_t bytes,
                    Error *error);

/* These two may be called from any thread. */
bool fabric_check(Fabric *fabric, Error *error);
void fabric_abort(Fabric *fabric);

/* Opens a place's device alone. `worker` gives a CPU its threads. */
Device *fabric_open_device(const Machine *machine, const PlanWorker *worker, Error *error);
const TransportKind *fabric_transport_kind(const Machine *machine, const Place *from,
                                           const Place *to, Error *error);
