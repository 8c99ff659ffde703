/* What the NCCL transport's files share: its state, and the calls on its communicators.
 *
 * Communicators are non-blocking, so that no thread is ever stuck inside NCCL. The price: an
 * operation is on its stream only once its communicator has left ncclInProgress. */
#pragma once

#include <nccl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "kernels/cuda/device.h"
#include "kernels/cuda/poll.h"
#include "runtime/transport/nccl_peers.h"

extern const TransportKind layerspan_nccl_transport;

typedef struct {
    CudaDevice *gpu; /* NULL for a rank of another process */
    /* Held for every use of `comm`: even asking for its state changes it, and an abort frees it. */
    pthread_mutex_t lock;
    ncclComm_t comm;
    const void *own_send; /* sent to this same GPU and not yet received */
    char *warm_buffer;
} Rank;

/* One lane of one link. An end in another process has no event. */
typedef struct {
    cudaEvent_t computed, arrived;
    atomic_uint sends, receives; /* that have recorded them */
} Slot;

typedef struct {
    Transport base;
    atomic_bool aborted;
    size_t max_bytes;
    Rank *ranks;
    RankLink *links;
    Slot *slots; /* [link][lane] */
    int rank_count, link_count, lanes, deadline_ms;
} Nccl;

/* A transfer's halves that one call makes; the other half's pointer is NULL. */
typedef struct {
    RankLink link;
    const void *source;
    void *target;
    size_t bytes;
} Move;

bool nccl_ok(ncclResult_t result, const char *what, Error *error);
bool nccl_is_running(Nccl *nccl, Error *error);
/* Pauses, or says what NCCL did not do in time. */
bool nccl_wait_more(const Poll *poll, const char *what, Error *error);

/* Closes a group even after a failure inside it, whose error is the one kept. */
bool nccl_end_group(bool filled, Error *error);
/* Waits until the communicator's last call has taken effect. */
bool nccl_settle(Nccl *nccl, Rank *rank, const Poll *poll, Error *error);
/* Puts the move on the transfer streams. The caller holds the locks, or is the only thread. */
bool nccl_queue_move(Nccl *nccl, const Move *move, const Poll *poll, Error *error);

/* Those of TransportKind. The last two are in nccl_setup.c. */
bool nccl_check(Transport *transport, Error *error);
void nccl_abort(Transport *transport);
Transport *nccl_create(const TransportSetup *setup, Error *error);
void nccl_destroy(Transport *transport);
