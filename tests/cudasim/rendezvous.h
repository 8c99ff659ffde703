/* How simulated NCCL operations meet. Unlike in NCCL, even the smallest send waits for its receive
 * to reach the front of its stream. */
#pragma once

#include <nccl.h>

#include <memory>

#include "tests/cudasim/streams.h"

namespace cudasim {

struct Batch;

/* A send or a receive. */
struct Half {
    bool sends;
    int peer;
    void *buffer;
    size_t bytes;
    Batch *batch;
    bool done;
    bool posted; /* a send that waits on the wire */
};

/* What one communicator was given in one group: a single kernel. */
struct Batch {
    ncclComm *comm;
    Stream *stream;
    std::deque<Half> halves;
    Mark start;
};

/* One direction between two ranks. Halves match first to first. */
struct Edge {
    bool sender_connected, receiver_connected;
    std::deque<Half *> sends, receives; /* empty if an end is in another process */
    long delivered;                     /* in that case */
};

struct Clique {
    std::vector<ncclComm *> members; /* by rank; NULL in another process */
    std::string wire;
    std::map<std::pair<int, int>, Edge> edges;
};

} // namespace cudasim

struct ncclComm {
    bool alive;
    cudasim::Gpu *gpu;
    cudasim::Clique *clique;
    int rank;
    size_t device_bytes;
    bool in_progress;
    std::weak_ptr<bool> caller; /* lives as long as the thread that made the call in progress */
    std::string failure;        /* an asynchronous error, which stays */
    uint64_t polls_left;        /* before the call in progress ends */
    std::shared_ptr<cudasim::Batch> posted;               /* not yet on its stream */
    std::deque<std::shared_ptr<cudasim::Batch>> launched; /* these run in order */
};

namespace cudasim {

Edge &edge_of(const ncclComm &comm, const Half &half);

/* Puts the batch on its stream. */
void launch_batch(const std::shared_ptr<Batch> &batch);

/* Makes the communicator's kernels give up. Its peers' go on waiting. */
void abandon_batches(ncclComm &comm);

} // namespace cudasim
