/* Links between ranks, as MPI messages from and to host memory. Each lane's receive is always
 * posted, so its data arrives while the receiver still computes. */
#include <stdatomic.h>

#include "base/memory.h"
#include "runtime/ranks/pulse.h"
#include "runtime/transport/transport.h"

/* One lane of one link, at one end. */
typedef struct {
    Device *device; /* NULL on another rank */
    Envelope envelope;
    Message message;
    atomic_bool awaited;
} End;

enum { SENDER, RECEIVER, ENDS };

typedef struct {
    Transport base;
    End (*ends)[ENDS]; /* [link][lane] */
    int count, lanes;
} Mpi;

static void mpi_destroy(Transport *transport) {
    Mpi *mpi = (Mpi *)transport;
    for (int i = 0; mpi->ends && i < mpi->count * ENDS; i++) {
        End *end = &mpi->ends[i / ENDS][i % ENDS];
        if (!end->envelope.data)
            continue;
        post_withdraw(&end->message);
        end->device->backend->release_host(end->device, end->envelope.data);
    }
    free(mpi->ends);
    free(mpi);
}

static bool open_end(End *end, Device *device, Envelope envelope, const TransportSetup *setup,
                     Error *error) {
    if (!device)
        return true;
    envelope.bytes = setup->max_bytes;
    envelope.data = transport_alloc_near(setup->host, device, setup->max_bytes, error);
    if (!envelope.data)
        return false;
    *end = (End){device, envelope};
    pulse_watch(envelope.peer);
    if (envelope.kind == MESSAGE_RECEIVE)
        post_begin(&end->message, envelope);
    return true;
}

static Transport *mpi_create(const TransportSetup *setup, Error *error) {
    Mpi *mpi = memory_alloc(1, sizeof *mpi, error);
    if (!mpi)
        return NULL;
    *mpi = (Mpi){{&mpi_transport}, .count = setup->link_count * setup->lanes, setup->lanes};
    bool ok = (mpi->ends = memory_alloc(mpi->count, sizeof *mpi->ends, error));
    for (int i = 0, tag = ranks_take_tags(mpi->count); ok && i < mpi->count; i++, tag++) {
        Link link = setup->links[i / setup->lanes];
        ok = open_end(&mpi->ends[i][SENDER], link.from, (Envelope){MESSAGE_SEND, link.to_rank, tag},
                      setup, error) &&
             open_end(&mpi->ends[i][RECEIVER], link.to,
                      (Envelope){MESSAGE_RECEIVE, link.from_rank, tag}, setup, error);
    }
    if (ok)
        return &mpi->base;
    mpi_destroy(&mpi->base);
    return NULL;
}

static End *end_of(Transport *transport, const Transfer *transfer, int side) {
    Mpi *mpi = (Mpi *)transport;
    return &mpi->ends[transfer->link * mpi->lanes + transfer->lane][side];
}

static bool mpi_send(Transport *transport, const Transfer *transfer, const void *buffer,
                     Error *error) {
    End *end = end_of(transport, transfer, SENDER);
    Device *device = end->device;
    if (!ranks_check(error) || !post_wait(&end->message, error) ||
        !device->backend->download(device, end->envelope.data, buffer, transfer->bytes, error) ||
        !device->backend->finish(device, error))
        return false;
    end->envelope.bytes = transfer->bytes;
    post_begin(&end->message, end->envelope);
    return true;
}

/* The upload may still be queued when the next receive is posted, but the lane is not used again
 * before it has finished. */
static bool mpi_receive(Transport *transport, const Transfer *transfer, void *buffer,
                        Error *error) {
    End *end = end_of(transport, transfer, RECEIVER);
    Device *device = end->device;
    end->awaited = true;
    bool arrived = ranks_check(error) && post_wait(&end->message, error);
    end->awaited = false;
    if (!arrived ||
        !device->backend->upload(device, buffer, end->envelope.data, transfer->bytes, error))
        return false;
    post_begin(&end->message, end->envelope);
    return true;
}

static bool mpi_awaits_link(Transport *transport, const Transfer *transfer, bool *awaits,
                            Error *error) {
    (void)error;
    *awaits = end_of(transport, transfer, RECEIVER)->awaited;
    return true;
}

static bool mpi_check(Transport *transport, Error *error) {
    (void)transport;
    return ranks_check(error);
}

static void mpi_abort(Transport *transport) {
    (void)transport;
    ranks_fail(&(Error){STATUS_FAILED, "the link between ranks was aborted"});
}

const TransportKind mpi_transport = {
    .name = "mpi",
    .create = mpi_create,
    .destroy = mpi_destroy,
    .send = mpi_send,
    .receive = mpi_receive,
    .check = mpi_check,
    .awaits_link = mpi_awaits_link,
    .abort = mpi_abort,
};
