/* Makes and ends a NCCL transport: its communicators, its events and the first transfers. */
#include <string.h>

#include "base/memory.h"
#include "runtime/transport/nccl_calls.h"
#include "runtime/transport/nccl_settings.h"

enum { CONNECT_DEADLINES = 3 };

_Static_assert(sizeof(NcclGroupId) == sizeof(ncclUniqueId), "NCCL's id has another size");

static void release_warm_buffers(Nccl *nccl) {
    for (Rank *rank = nccl->ranks; rank < nccl->ranks + nccl->rank_count; rank++) {
        if (rank->warm_buffer)
            rank->gpu->base.backend->release(&rank->gpu->base, rank->warm_buffer, 0);
        rank->warm_buffer = NULL;
    }
}

/* An abort frees all that ncclCommDestroy would, and cannot hang on an unmatched transfer. */
void nccl_destroy(Transport *transport) {
    Nccl *nccl = (Nccl *)transport;
    if (!nccl)
        return;
    nccl_abort(transport);
    release_warm_buffers(nccl);
    for (Rank *rank = nccl->ranks; rank < nccl->ranks + nccl->rank_count; rank++) {
        Error ignored;
        if (rank->gpu && cuda_use(&rank->gpu->base, &ignored))
            cudaStreamSynchronize(rank->gpu->transfer);
        pthread_mutex_destroy(&rank->lock);
    }
    for (int i = 0; nccl->slots && i < nccl->link_count * nccl->lanes; i++) {
        if (nccl->slots[i].computed)
            cudaEventDestroy(nccl->slots[i].computed);
        if (nccl->slots[i].arrived)
            cudaEventDestroy(nccl->slots[i].arrived);
    }
    free(nccl->slots);
    free(nccl->ranks);
    free(nccl->links);
    free(nccl);
}

static Nccl *allocate(int most_ranks, const TransportSetup *setup, Error *error) {
    Nccl *nccl = memory_alloc(1, sizeof *nccl, error);
    if (!nccl)
        return NULL;
    nccl->base.kind = &layerspan_nccl_transport;
    nccl->max_bytes = setup->max_bytes;
    nccl->link_count = setup->link_count;
    nccl->lanes = setup->lanes;
    nccl->deadline_ms = setup->deadline_ms;
    nccl->ranks = memory_alloc(most_ranks, sizeof *nccl->ranks, error);
    nccl->links = memory_alloc(setup->link_count, sizeof *nccl->links, error);
    nccl->slots = memory_alloc(setup->link_count, setup->lanes * sizeof *nccl->slots, error);
    if (nccl->ranks && nccl->links && nccl->slots)
        return nccl;
    nccl_destroy(&nccl->base);
    return NULL;
}

static void add_rank(Nccl *nccl, Device *device) {
    nccl->ranks[nccl->rank_count++] =
        (Rank){.gpu = (CudaDevice *)device, .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* Room for a message to send and, after it, one to receive. */
static size_t warm_offset(const Nccl *nccl) {
    return size_round_up(nccl->max_bytes, BUFFER_ALIGN_BYTES);
}

static bool prepare_rank(Nccl *nccl, Rank *rank, Error *error) {
    Device *device = &rank->gpu->base;
    rank->warm_buffer = device->backend->alloc(device, 2 * warm_offset(nccl), error);
    return rank->warm_buffer;
}

static bool create_event(Rank *rank, cudaEvent_t *event, Error *error) {
    return !rank->gpu || (cuda_use(&rank->gpu->base, error) &&
                          cuda_ok(cudaEventCreateWithFlags(event, cudaEventDisableTiming),
                                  "creating an event", error));
}

static bool prepare_slots(Nccl *nccl, Error *error) {
    for (int i = 0; i < nccl->link_count * nccl->lanes; i++) {
        RankLink link = nccl->links[i / nccl->lanes];
        if (!create_event(&nccl->ranks[link.from], &nccl->slots[i].computed, error) ||
            !create_event(&nccl->ranks[link.to], &nccl->slots[i].arrived, error))
            return false;
    }
    return true;
}

static bool add_communicator(Nccl *nccl, int index, const NcclGroupId *group, Error *error) {
    Rank *rank = &nccl->ranks[index];
    ncclUniqueId id;
    memcpy(&id, group, sizeof id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return cuda_use(&rank->gpu->base, error) &&
           nccl_ok(ncclCommInitRankConfig(&rank->comm, nccl->rank_count, id, index, &config),
                   "creating a communicator", error);
}

static bool connect_ranks(Nccl *nccl, const NcclGroupId *id, Error *error) {
    bool ok = true;
    for (int i = 0; ok && i < nccl->rank_count; i++)
        ok = !nccl->ranks[i].gpu || prepare_rank(nccl, &nccl->ranks[i], error);
    if (!ok || !nccl_ok(ncclGroupStart(), "opening a group", error))
        return false;
    for (int i = 0; ok && i < nccl->rank_count; i++)
        ok = !nccl->ranks[i].gpu || add_communicator(nccl, i, id, error);
    ok = nccl_end_group(ok, error);
    Poll poll = poll_start(CONNECT_DEADLINES * nccl->deadline_ms);
    for (int i = 0; ok && i < nccl->rank_count; i++)
        ok = !nccl->ranks[i].gpu || nccl_settle(nccl, &nccl->ranks[i], &poll, error);
    return ok;
}

static bool drain(Nccl *nccl, Rank *rank, const Poll *poll, Error *error) {
    if (!rank->gpu)
        return true;
    if (!cuda_use(&rank->gpu->base, error))
        return false;
    cudaError_t result;
    while ((result = cudaStreamQuery(rank->gpu->transfer)) == cudaErrorNotReady)
        if (!nccl_check(&nccl->base, error) || !nccl_wait_more(poll, "deliver a message", error))
            return false;
    return cuda_ok(result, "a first transfer", error);
}

/* NCCL connects an edge, and takes its buffers, at the first transfer in each direction. */
static bool warm_link(Nccl *nccl, RankLink link, Error *error) {
    Rank *from = &nccl->ranks[link.from], *to = &nccl->ranks[link.to];
    if (!from->gpu && !to->gpu)
        return true;
    if (from->gpu && to->gpu && from != to && !nccl_check_launches(error))
        return false;
    Move move = {link, from->gpu ? from->warm_buffer : NULL,
                 to->gpu ? to->warm_buffer + warm_offset(nccl) : NULL, nccl->max_bytes};
    Poll poll = poll_start(nccl->deadline_ms);
    return nccl_queue_move(nccl, &move, &poll, error) && drain(nccl, from, &poll, error) &&
           drain(nccl, to, &poll, error);
}

static Transport *start(Nccl *nccl, const NcclGroupId *id, Error *error) {
    bool ok = prepare_slots(nccl, error) && connect_ranks(nccl, id, error);
    for (int i = 0; ok && i < nccl->link_count; i++)
        ok = warm_link(nccl, nccl->links[i], error);
    if (!ok) {
        nccl_destroy(&nccl->base);
        return NULL;
    }
    release_warm_buffers(nccl);
    return &nccl->base;
}

static bool nccl_make_id(NcclGroupId *group, Error *error) {
    ncclUniqueId id;
    if (!nccl_set_defaults(error) || !nccl_ok(ncclGetUniqueId(&id), "making a group id", error))
        return false;
    memcpy(group, &id, sizeof id);
    return true;
}

static bool find_rank(Nccl *nccl, Device *device, int *index, Error *error) {
    if (strcmp(device->backend->name, "cuda") != 0)
        return error_set(error, STATUS_INVALID, "NCCL joins GPUs only, not a %s device",
                         device->backend->name);
    for (*index = 0; *index < nccl->rank_count; ++*index) {
        const Device *known = &nccl->ranks[*index].gpu->base;
        if (known->index == device->index)
            return known == device ||
                   error_set(error, STATUS_INVALID,
                             "cuda:%d is open twice, and NCCL takes one rank for each GPU",
                             device->index);
    }
    add_rank(nccl, device);
    return true;
}

Transport *nccl_create(const TransportSetup *setup, Error *error) {
    Nccl *nccl = allocate(2 * setup->link_count, setup, error);
    if (!nccl)
        return NULL;
    bool ok = true;
    for (int i = 0; ok && i < setup->link_count; i++)
        ok = find_rank(nccl, setup->links[i].from, &nccl->links[i].from, error) &&
             find_rank(nccl, setup->links[i].to, &nccl->links[i].to, error);
    if (ok && setup->link_count == 0)
        return &nccl->base;
    NcclGroupId id;
    if (ok && nccl_keep_to_loopback(error) && nccl_make_id(&id, error))
        return start(nccl, &id, error);
    nccl_destroy(&nccl->base);
    return NULL;
}

static Transport *nccl_join(const NcclMembership *membership, Error *error) {
    if (!nccl_set_defaults(error))
        return NULL;
    TransportSetup setup = {.link_count = membership->link_count,
                            .lanes = membership->lanes,
                            .max_bytes = membership->max_bytes,
                            .deadline_ms = membership->deadline_ms};
    Nccl *nccl = allocate(membership->ranks, &setup, error);
    if (!nccl)
        return NULL;
    for (int i = 0; i < membership->ranks; i++)
        add_rank(nccl, membership->devices[i]);
    memcpy(nccl->links, membership->links, membership->link_count * sizeof *nccl->links);
    return start(nccl, &membership->id, error);
}

const NcclPeers layerspan_nccl_peers = {.make_id = nccl_make_id, .join = nccl_join};
