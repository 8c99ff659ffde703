/* What the stand-ins share: the simulated GPUs, and the frame around each library call. One lock
 * covers everything, and all of it but settings() is used only inside a call. */
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/memory.h"

namespace cudasim {

struct Fault {
    std::string name;
    long turn;
};

/* When a GPU fails for good: at a launch, or at its first one after a file has appeared. */
struct Loss {
    long gpu, turn;
    std::string file;
};

/* From the CUDASIM_ variables, which docs/simulation.md lists. */
struct Settings {
    int gpus, capability, oldest_built, driver, patience_seconds;
    bool epilogues, int8_products, failure_lasts, reports_leaks;
    uint64_t seed;
    size_t memory_bytes;
    Fault failing_call, broken_links;
    Loss loss;
    std::string calls; /* a path, or empty */
};
const Settings &settings();

struct Counters {
    long launches, matmuls, graph_launches, host_waits, transfers, pageable_copies, violations;
    long graph_kernels, communicators, allocations, timed_events;
    std::vector<long> kernels_per_graph;
};

struct Gpu {
    int index;
    bool has_context;
    size_t used_bytes;
    long launches;                              /* of kernels, products and graphs */
    std::string fault;                          /* once set, every call on the GPU fails */
    std::set<const void *> kernels;             /* that are loaded */
    std::set<std::array<uint64_t, 4>> products; /* that cuBLASLt has run: kind, m, n and k */
};

struct Machine {
    std::vector<Gpu> gpus;
    Counters counters;
    Gpu *running;             /* whose work is being done */
    long unmatched_transfers; /* queued NCCL operations whose other half is not */
    uint64_t activity;        /* grows whenever work is queued or done */
    uint64_t draws;
    std::vector<std::pair<const bool *, const char *>> handles; /* if alive, and its creator */
};
Machine &machine();

/* Seeded, below `limit`. */
uint64_t draw(uint64_t limit);

/* Thrown inside a call to make it return `code`. */
struct Failure {
    cudaError_t code;
    std::string reason;
};

std::string text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A broken rule: printed and counted. */
void report(const std::string &reason);
/* Also thrown. */
[[noreturn]] void refuse(cudaError_t code, const std::string &reason);

inline void require(bool holds, const char *rule, cudaError_t code = cudaErrorInvalidValue) {
    if (!holds)
        refuse(code, rule);
}

/* Queued work broke a rule: printed, counted and kept. */
void fault(Gpu &gpu, const std::string &reason);
void throw_if_faulted(const Gpu &gpu);

/* Runs the body of a library function under the lock, unless CUDASIM_FAIL picks this call. */
cudaError_t call(const char *name, const std::function<void()> &body);

/* For calls that give something back. They do so even when they fail, so that a leak is always the
 * caller's. The body returns the GPU that the thing belonged to, or NULL. */
cudaError_t releasing_call(const char *name, const std::function<const Gpu *()> &body);

/* Lets other threads in, from within a call. */
void pause(bool sleep);

/* Why this thread's last failed call failed. */
const std::string &last_reason();

Gpu &gpu_at(int index);
/* The GPU that this thread selected. Unlike CUDA, there is no default. */
Gpu &selected_gpu();
bool has_selected_gpu();
/* The same, for calls that fail once it has a fault. */
Gpu &current_gpu();
void require_current(const Gpu &gpu);

void note_handle(const bool *alive);

/* Handles are never freed, so that the use of a destroyed one can be reported. */
template <typename Handle> Handle *create_handle() {
    static auto *all = new std::deque<Handle>;
    all->emplace_back().alive = true;
    note_handle(&all->back().alive);
    return &all->back();
}

template <typename Handle> Handle &alive(Handle *handle) {
    if (!handle || !handle->alive)
        refuse(cudaErrorInvalidResourceHandle, "a null, default or destroyed handle was used");
    return *handle;
}

} // namespace cudasim
