/* NCCL's calls, for non-blocking communicators and point-to-point transfers. What a call starts
 * takes effect only when ncclCommGetAsyncError reports its end. */
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "tests/cudasim/memory.h"
#include "tests/cudasim/rendezvous.h"
#include "tests/cudasim/wire.h"

using namespace cudasim;

namespace {

constexpr size_t COMMUNICATOR_BYTES = 64 * MIB, CONNECTION_BYTES = 12 * MIB;
constexpr uint64_t MOST_POLLS = 3;

struct Group {
    int depth;
    std::vector<std::shared_ptr<Batch>> batches;
    bool failed;
};
thread_local Group group;

std::map<std::string, Clique> &cliques() {
    static auto *all = new std::map<std::string, Clique>;
    return *all;
}

ncclResult_t nccl_result(cudaError_t result) {
    if (result == cudaSuccess)
        return ncclSuccess;
    group.failed = group.depth > 0;
    return result == cudaErrorInvalidValue ? ncclInvalidUsage : ncclUnhandledCudaError;
}

ncclResult_t nccl_call(const char *name, const std::function<void()> &body) {
    return nccl_result(call(name, body));
}

void take_memory(ncclComm &comm, size_t bytes) {
    require_no_waiting_transfer();
    charge(*comm.gpu, bytes);
    comm.device_bytes += bytes;
}

/* As in NCCL, the log goes to standard output, and a file counts only above the level VERSION. */
void log_version() {
    const char *level = getenv("NCCL_DEBUG"), *path = getenv("NCCL_DEBUG_FILE");
    if (!level)
        return;
    static FILE *file = path && strcasecmp(level, "VERSION") != 0 ? fopen(path, "we") : nullptr;
    fputs("NCCL version: simulated\n", file ? file : stdout);
    fflush(file ? file : stdout);
}

/* NCCL up to 2.26 keeps a call in progress in the storage of the thread that made it. */
void require_caller(const ncclComm &comm) {
    require(!comm.in_progress || !comm.caller.expired(),
            "a thread ended while its call was in progress");
}

void begin_progress(ncclComm &comm) {
    thread_local std::shared_ptr<bool> thread_life = std::make_shared<bool>();
    comm.caller = thread_life;
    comm.in_progress = true;
    comm.polls_left = draw(MOST_POLLS);
}

/* Creating a communicator and first using an edge both wait for the peers' own calls. */
bool peers_arrived(const ncclComm &comm) {
    const std::vector<ncclComm *> &members = comm.clique->members;
    if (settings().broken_links.name == "mute")
        return false;
    for (size_t rank = 0; rank < members.size(); rank++)
        if (!members[rank] && !wire_has(comm.clique->wire, std::to_string(rank)))
            return false;
    if (!comm.posted)
        return true;
    return std::all_of(
        comm.posted->halves.begin(), comm.posted->halves.end(), [&](const Half &half) {
            const Edge &edge = edge_of(comm, half);
            return !members[half.peer] || (edge.sender_connected && edge.receiver_connected);
        });
}

void make_progress(ncclComm &comm) {
    require_caller(comm);
    if (!comm.failure.empty())
        throw Failure{cudaErrorUnknown, comm.failure};
    if (comm.polls_left > 0) {
        comm.polls_left--;
    } else if (comm.in_progress && peers_arrived(comm)) {
        if (comm.posted)
            launch_batch(comm.posted);
        comm.posted = nullptr;
        comm.in_progress = false;
    }
}

void post(const std::shared_ptr<Batch> &batch) {
    ncclComm &comm = alive(batch->comm);
    int own_balance = 0;
    for (const Half &half : batch->halves) {
        Edge &edge = edge_of(comm, half);
        bool &connected = half.sends ? edge.sender_connected : edge.receiver_connected;
        if (half.peer == comm.rank)
            own_balance += half.sends ? 1 : -1;
        else if (!connected)
            take_memory(comm, CONNECTION_BYTES);
        connected = true;
    }
    require(own_balance == 0, "a send to oneself needs its receive in the same group");
    comm.posted = batch;
    begin_progress(comm);
}

Batch &batch_for(ncclComm &comm, Stream &stream) {
    for (const std::shared_ptr<Batch> &batch : group.batches)
        if (batch->comm == &comm) {
            require(batch->stream == &stream, "one stream for each communicator is simulated");
            return *batch;
        }
    return *group.batches.emplace_back(std::make_shared<Batch>(Batch{&comm, &stream, {}, {}}));
}

ncclResult_t add_half(const char *name, Half half, ncclDataType_t type, ncclComm_t comm,
                      cudaStream_t stream) {
    return nccl_call(name, [&] {
        require(group.depth > 0, "only grouped transfers are simulated");
        require(type == ncclUint8, "only bytes are simulated");
        require(!alive(comm).in_progress, "the communicator's last call is still in progress");
        require_current(*comm->gpu);
        if (!comm->failure.empty())
            throw Failure{cudaErrorUnknown, comm->failure};
        require_not_capturing(use_stream(stream));
        require(half.peer >= 0 && half.peer < (int)comm->clique->members.size(), "no such peer");
        if (half.bytes > 0)
            require_device_range(*comm->gpu, half.buffer, half.bytes, "the buffer");
        half.batch = &batch_for(*comm, *stream);
        half.batch->halves.push_back(half);
    });
}

/* Work runs only while some thread waits for it, and one in another process cannot make it. */
void keep_moving(ncclComm *comm) {
    call(__func__, [&] {
        for (; comm->alive; pause(true))
            if (!comm->launched.empty())
                poll(mark_end(*comm->launched.front()->stream));
    });
}

Clique &clique_for(const ncclUniqueId &id, int ranks, int rank) {
    std::string wire(id.internal, strnlen(id.internal, sizeof id.internal));
    require(cliques().count(wire) || wire[0] == '/', "the id is not from ncclGetUniqueId");
    Clique &clique = cliques()[wire];
    clique.wire = wire;
    require(rank >= 0 && rank < ranks, "no such rank");
    if (clique.members.empty())
        clique.members.resize(ranks);
    require(ranks == (int)clique.members.size() && !clique.members[rank],
            "the ranks disagree on their count, or one came twice");
    for (const ncclComm *member : clique.members)
        require(!member || member->gpu != &current_gpu(), "wrong device: two ranks share a GPU");
    return clique;
}

} // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
    return nccl_call(__func__, [&] {
        std::string wire = wire_make_name(cliques().size());
        require(wire.size() < sizeof uniqueId->internal, "mpirun's folder has too long a name");
        cliques()[wire] = {};
        *uniqueId = {};
        wire.copy(uniqueId->internal, wire.size());
    });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config) {
    ncclResult_t result = nccl_call(__func__, [&] {
        require(config && config->size == sizeof *config && config->blocking == 0,
                "only non-blocking communicators are simulated");
        log_version();
        Clique &clique = clique_for(commId, nranks, rank);
        ncclComm &created = *create_handle<ncclComm>();
        created.gpu = &current_gpu();
        created.clique = &clique;
        created.rank = rank;
        take_memory(created, COMMUNICATOR_BYTES);
        begin_progress(created);
        machine().counters.communicators++;
        *comm = clique.members[rank] = &created;
        wire_put(clique.wire, std::to_string(rank), "");
        if (wire_has(clique.wire, std::to_string(rank)))
            std::thread(keep_moving, &created).detach();
    });
    return result == ncclSuccess ? ncclInProgress : result;
}

/* The call itself fails only if it is misused. Any other failure is the communicator's. */
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
    ncclResult_t result = nccl_call(__func__, [&] {
        make_progress(alive(comm));
        *asyncError = comm->in_progress ? ncclInProgress : ncclSuccess;
    });
    if (result != ncclUnhandledCudaError || !comm || !comm->alive)
        return result;
    comm->failure = last_reason();
    *asyncError = result;
    return ncclSuccess;
}

/* The last of a process's ranks to be aborted frees the memory of them all. */
ncclResult_t ncclCommAbort(ncclComm_t comm) {
    return nccl_result(releasing_call(__func__, [&] {
        require_caller(alive(comm));
        abandon_batches(*comm);
        comm->alive = false;
        const std::vector<ncclComm *> &members = comm->clique->members;
        if (std::none_of(members.begin(), members.end(),
                         [](const ncclComm *member) { return member && member->alive; }))
            for (ncclComm *member : members)
                if (member)
                    member->gpu->used_bytes -= std::exchange(member->device_bytes, 0);
        return comm->gpu;
    }));
}

ncclResult_t ncclGroupStart() {
    return nccl_call(__func__, [] { group.depth++; });
}

ncclResult_t ncclGroupEnd() {
    Group ended = group;
    if (group.depth > 1)
        group.depth--;
    else
        group = {};
    ncclResult_t result = nccl_call(__func__, [&] {
        require(ended.depth > 0, "no group is open");
        if (ended.failed)
            throw Failure{cudaErrorInvalidValue, last_reason()};
        if (ended.depth == 1)
            std::for_each(ended.batches.begin(), ended.batches.end(), post);
    });
    return result == ncclSuccess && ended.depth == 1 ? ncclInProgress : result;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    Half half = {true, peer, const_cast<void *>(sendbuff), count, nullptr, false, false};
    return add_half(__func__, half, datatype, comm, stream);
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    Half half = {false, peer, recvbuff, count, nullptr, false, false};
    return add_half(__func__, half, datatype, comm, stream);
}

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclInvalidUsage ? "invalid usage" : "unhandled cuda error";
}

const char *ncclGetLastError(ncclComm_t /*comm*/) {
    return last_reason().c_str();
}
