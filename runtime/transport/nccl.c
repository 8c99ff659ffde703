/* Transfers between GPUs with ncclSend and ncclRecv, on each GPU's transfer stream. */
#include "runtime/transport/nccl_calls.h"

/* The link is connected, so this waits for no peer and needs no deadline. */
static bool queue_own_move(Nccl *nccl, Rank *rank, const Move *move, Error *error) {
    Poll poll = poll_start(INFINITY);
    pthread_mutex_lock(&rank->lock);
    bool queued = nccl_queue_move(nccl, move, &poll, error);
    pthread_mutex_unlock(&rank->lock);
    return queued;
}

static bool order_after(cudaStream_t later, cudaStream_t earlier, cudaEvent_t event, Error *error) {
    return cuda_ok(cudaEventRecord(event, earlier), "recording a transfer's event", error) &&
           cuda_ok(cudaStreamWaitEvent(later, event, 0), "joining a transfer's streams", error);
}

static bool may_transfer(Nccl *nccl, Rank *rank, const Transfer *transfer, Error *error) {
    if (transfer->bytes > nccl->max_bytes)
        return error_set(error, STATUS_FAILED, "a transfer of %zu bytes is over the limit of %zu",
                         transfer->bytes, nccl->max_bytes);
    return nccl_is_running(nccl, error) && cuda_use(&rank->gpu->base, error);
}

static Slot *slot_of(Nccl *nccl, const Transfer *transfer) {
    return &nccl->slots[transfer->link * nccl->lanes + transfer->lane];
}

/* Later compute does not wait for the send: the caller leaves the buffer alone. */
static bool nccl_send(Transport *transport, const Transfer *transfer, const void *buffer,
                      Error *error) {
    Nccl *nccl = (Nccl *)transport;
    Move move = {nccl->links[transfer->link], buffer, NULL, transfer->bytes};
    Rank *rank = &nccl->ranks[move.link.from];
    Slot *slot = slot_of(nccl, transfer);
    if (!may_transfer(nccl, rank, transfer, error) ||
        !order_after(rank->gpu->transfer, rank->gpu->compute, slot->computed, error))
        return false;
    slot->sends++;
    if (move.link.from != move.link.to)
        return queue_own_move(nccl, rank, &move, error);
    /* NCCL needs both halves of a send-to-self in one group. */
    rank->own_send = buffer;
    return true;
}

static bool nccl_receive(Transport *transport, const Transfer *transfer, void *buffer,
                         Error *error) {
    Nccl *nccl = (Nccl *)transport;
    Move move = {nccl->links[transfer->link], NULL, buffer, transfer->bytes};
    Rank *rank = &nccl->ranks[move.link.to];
    if (move.link.from == move.link.to) {
        move.source = rank->own_send;
        rank->own_send = NULL;
    }
    Slot *slot = slot_of(nccl, transfer);
    if (!may_transfer(nccl, rank, transfer, error) || !queue_own_move(nccl, rank, &move, error) ||
        !order_after(rank->gpu->compute, rank->gpu->transfer, slot->arrived, error))
        return false;
    slot->receives++;
    return true;
}

static bool has_passed(Rank *rank, cudaEvent_t event, bool *passed, Error *error) {
    Device *device = &rank->gpu->base;
    return device->backend->wait_fence(device, (Fence *)event, 0, passed, error);
}

static bool nccl_awaits_link(Transport *transport, const Transfer *transfer, bool *awaits,
                             Error *error) {
    Nccl *nccl = (Nccl *)transport;
    RankLink link = nccl->links[transfer->link];
    Slot *slot = slot_of(nccl, transfer);
    Rank *from = &nccl->ranks[link.from];
    unsigned receives = slot->receives;
    bool queued = receives && (!from->gpu || slot->sends == receives);
    bool computed = queued && !from->gpu, arrived = false;
    bool ok = !queued || ((computed || has_passed(from, slot->computed, &computed, error)) &&
                          has_passed(&nccl->ranks[link.to], slot->arrived, &arrived, error));
    *awaits = computed && !arrived;
    return ok;
}

const TransportKind layerspan_nccl_transport = {
    .name = "nccl",
    .create = nccl_create,
    .destroy = nccl_destroy,
    .send = nccl_send,
    .receive = nccl_receive,
    .check = nccl_check,
    .awaits_link = nccl_awaits_link,
    .abort = nccl_abort,
};
