#include "runtime/transport/nccl_calls.h"

bool nccl_ok(ncclResult_t result, const char *what, Error *error) {
    if (result == ncclSuccess || result == ncclInProgress)
        return true;
    return error_set(error, STATUS_FAILED, "NCCL failed while %s: %s. %s", what,
                     ncclGetErrorString(result), ncclGetLastError(NULL));
}

bool nccl_is_running(Nccl *nccl, Error *error) {
    return !atomic_load(&nccl->aborted) ||
           error_set(error, STATUS_FAILED, "the NCCL transport was aborted");
}

static bool read_state(Nccl *nccl, Rank *rank, ncclResult_t *state, Error *error) {
    return nccl_is_running(nccl, error) &&
           nccl_ok(ncclCommGetAsyncError(rank->comm, state), "reading its state", error) &&
           nccl_ok(*state, "connecting or transferring", error);
}

bool nccl_wait_more(const Poll *poll, const char *what, Error *error) {
    return poll_again(poll) || error_set(error, STATUS_FAILED, "NCCL did not %s within %g s", what,
                                         poll->timeout_ms / 1000);
}

bool nccl_settle(Nccl *nccl, Rank *rank, const Poll *poll, Error *error) {
    ncclResult_t state = ncclInProgress;
    while (read_state(nccl, rank, &state, error)) {
        if (state == ncclSuccess)
            return true;
        if (!nccl_wait_more(poll, "connect", error))
            break;
    }
    return false;
}

bool nccl_end_group(bool filled, Error *error) {
    ncclResult_t result = ncclGroupEnd();
    return filled && nccl_ok(result, "starting its work", error);
}

static bool add_send(Rank *rank, const Move *move, Error *error) {
    return cuda_use(&rank->gpu->base, error) &&
           nccl_ok(ncclSend(move->source, move->bytes, ncclUint8, move->link.to, rank->comm,
                            rank->gpu->transfer),
                   "sending", error);
}

static bool add_receive(Rank *rank, const Move *move, Error *error) {
    return cuda_use(&rank->gpu->base, error) &&
           nccl_ok(ncclRecv(move->target, move->bytes, ncclUint8, move->link.from, rank->comm,
                            rank->gpu->transfer),
                   "receiving", error);
}

bool nccl_queue_move(Nccl *nccl, const Move *move, const Poll *poll, Error *error) {
    Rank *from = &nccl->ranks[move->link.from], *to = &nccl->ranks[move->link.to];
    if (!nccl_is_running(nccl, error) || !nccl_ok(ncclGroupStart(), "opening a group", error))
        return false;
    bool filled = (!move->source || add_send(from, move, error)) &&
                  (!move->target || add_receive(to, move, error));
    return nccl_end_group(filled, error) &&
           (!move->source || nccl_settle(nccl, from, poll, error)) &&
           (!move->target || nccl_settle(nccl, to, poll, error));
}

bool nccl_check(Transport *transport, Error *error) {
    Nccl *nccl = (Nccl *)transport;
    bool healthy = nccl_is_running(nccl, error);
    for (Rank *rank = nccl->ranks; healthy && rank < nccl->ranks + nccl->rank_count; rank++) {
        /* Whoever holds the lock is reading the state already. */
        if (!rank->gpu || pthread_mutex_trylock(&rank->lock) != 0)
            continue;
        ncclResult_t state;
        healthy = read_state(nccl, rank, &state, error);
        pthread_mutex_unlock(&rank->lock);
    }
    return healthy;
}

/* The flag drives each thread out of its lock, and keeps it from the freed communicator. */
void nccl_abort(Transport *transport) {
    Nccl *nccl = (Nccl *)transport;
    atomic_store(&nccl->aborted, true);
    for (Rank *rank = nccl->ranks; rank < nccl->ranks + nccl->rank_count; rank++) {
        pthread_mutex_lock(&rank->lock);
        if (rank->comm)
            ncclCommAbort(rank->comm);
        rank->comm = NULL;
        pthread_mutex_unlock(&rank->lock);
    }
}
