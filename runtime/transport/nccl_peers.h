/* The NCCL transport between processes that hold one GPU each. */
#pragma once

#include "runtime/transport/transport.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Made by one process and handed to the others by any means. */
typedef struct {
    char bytes[128];
} NcclGroupId;

typedef struct {
    int from, to;
} RankLink;

/* The same in every process, but for `rank` and `device`. */
typedef struct {
    NcclGroupId id;
    int ranks, rank;
    Device *device;
    const RankLink *links; /* copied */
    int link_count;
    size_t max_bytes; /* of one transfer */
} NcclMembership;

typedef struct {
    bool (*make_id)(NcclGroupId *id, Error *error);
    /* As TransportKind.create; every rank calls it at about the same time. Destroying the result
     * cuts off transfers that a peer is still receiving. */
    Transport *(*join)(const NcclMembership *membership, Error *error);
} NcclPeers;

/* The name of the `const NcclPeers` that the CUDA module exports. */
#define NCCL_PEERS_SYMBOL "layerspan_nccl_peers"

#ifdef __cplusplus
}
#endif
