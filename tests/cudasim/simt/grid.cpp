/* Runs the blocks, warps and lanes of a grid, and reports divergence. */
#include "tests/cudasim/simt/grid.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <numeric>
#include <vector>

#include "base/random.h"
#include "tests/cudasim/launch.h"
#include "tests/cudasim/simt/fiber.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;
void *simt_shared_memory;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): present only under ASan. */
extern "C" __attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *, size_t);

namespace {

constexpr unsigned MAX_THREADS = 1024, SCHEDULER = MAX_THREADS;
constexpr size_t STACK_BYTES = 128 << 10, MAX_SHARED_BYTES = 256 << 10;
constexpr SimtSite KERNEL_END = {"the kernel's end", 0};

/* Where a thread waits: at a warp-wide instruction, or else at a barrier or the kernel's end. */
struct Stop {
    SimtInstruction instruction;
    SimtSite site;

    bool operator==(const Stop &other) const {
        return instruction == other.instruction && site.line == other.site.line &&
               (site.file == other.site.file || !strcmp(site.file, other.site.file));
    }
};

struct Thread {
    Fiber fiber;
    unsigned next; /* the following lane, or SCHEDULER */
    Stop stop;
};

Thread threads[MAX_THREADS + 1];
void *operands_of[MAX_THREADS];
char *stacks[MAX_THREADS];
unsigned started_threads; /* these rest at the kernel's end between grids */
char *shared_end;
const std::function<void()> *running_kernel;
uint64_t draws;

void wait_at(Stop stop) {
    Thread &thread = threads[threadIdx.x];
    thread.stop = stop;
    threadIdx.x = thread.next;
    fiber_switch(&thread.fiber, &threads[thread.next].fiber);
}

void thread_main() {
    for (;;) {
        (*running_kernel)();
        wait_at({nullptr, KERNEL_END});
    }
}

/* Memory with an unmapped page on either side, kept for the life of the process. */
char *map_guarded(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *area = mmap(nullptr, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED || mprotect((char *)area + page, bytes, PROT_READ | PROT_WRITE))
        return nullptr;
    return (char *)area + page;
}

bool start_threads(unsigned count) {
    for (; started_threads < count; started_threads++) {
        char *&stack = stacks[started_threads];
        if (!stack && !(stack = map_guarded(STACK_BYTES)))
            return false;
        if (__asan_unpoison_memory_region) /* a fault abandons frames */
            __asan_unpoison_memory_region(stack, STACK_BYTES);
        size_t stagger = (size_t)started_threads % SIMT_LANES * 1152; /* spreads the cache sets */
        fiber_start(&threads[started_threads].fiber, stack, STACK_BYTES - stagger, thread_main);
    }
    return true;
}

uint64_t draw(uint64_t limit) {
    return random_bits(cudasim_seed(), draws++) % limit;
}

template <typename T> void shuffle(T *items, size_t count) {
    for (size_t i = count; i > 1; i--)
        std::swap(items[i - 1], items[draw(i)]);
}

bool fail_at(unsigned thread, const char *what) {
    char message[512];
    SimtSite site = threads[thread].stop.site;
    snprintf(message, sizeof message, "%s: thread %u of block %u at %s:%d", what, thread,
             blockIdx.x, site.file, site.line);
    cudasim_fail(message);
    return false;
}

bool stopped_together(unsigned first, unsigned other, const char *what) {
    if (threads[first].stop == threads[other].stop)
        return true;
    char message[256];
    SimtSite site = threads[first].stop.site;
    snprintf(message, sizeof message, "divergent %s, with thread %u at %s:%d", what, first,
             site.file, site.line);
    return fail_at(other, message);
}

/* Chains the lanes upwards or downwards, so that a missing __syncwarp shows. */
unsigned chain_lanes(unsigned base) {
    unsigned flip = draw(2) ? SIMT_LANES - 1 : 0;
    for (unsigned i = 0; i < SIMT_LANES; i++)
        threads[base + (i ^ flip)].next = i + 1 < SIMT_LANES ? base + ((i + 1) ^ flip) : SCHEDULER;
    return base + flip;
}

/* Up to its next barrier or the kernel's end. */
bool run_warp(unsigned base) {
    unsigned first = chain_lanes(base);
    for (;;) {
        threadIdx.x = first;
        fiber_switch(&threads[SCHEDULER].fiber, &threads[first].fiber);
        for (unsigned lane = 1; lane < SIMT_LANES; lane++)
            if (!stopped_together(base, base + lane, "warp"))
                return false;
        SimtInstruction instruction = threads[base].stop.instruction;
        if (!instruction)
            return true;
        if (const char *fault = instruction(operands_of + base))
            return fail_at(base, fault);
    }
}

bool run_block() {
    memset(simt_shared_memory, 0xff, shared_end - (char *)simt_shared_memory);
    unsigned warps = blockDim.x / SIMT_LANES, order[MAX_THREADS / SIMT_LANES];
    std::iota(order, order + warps, 0);
    do {
        shuffle(order, warps);
        for (unsigned i = 0; i < warps; i++)
            if (!run_warp(order[i] * SIMT_LANES))
                return false;
        for (unsigned warp = 1; warp < warps; warp++)
            if (!stopped_together(0, warp * SIMT_LANES, "barrier"))
                return false;
    } while (threads[0].stop.site.line != KERNEL_END.line);
    return true;
}

const char *prepare(dim3 block, size_t shared_bytes) {
    if (block.x % SIMT_LANES || block.x > MAX_THREADS || block.y != 1 || block.z != 1)
        return "a simulated block must be one row of at most 32 whole warps";
    if (shared_bytes > MAX_SHARED_BYTES)
        return "too much shared memory";
    static char *const shared_area = map_guarded(MAX_SHARED_BYTES);
    if (!shared_area || !start_threads(block.x))
        return "no host memory for simulated threads";
    shared_end = shared_area + MAX_SHARED_BYTES;
    simt_shared_memory = shared_end - (shared_bytes + 15) / 16 * 16;
    return nullptr;
}

} // namespace

void simt_run_grid(dim3 grid, dim3 block, size_t shared_bytes,
                   const std::function<void()> &kernel) {
    if (const char *fault = prepare(block, shared_bytes))
        return cudasim_fail(fault);
    gridDim = grid;
    blockDim = block;
    running_kernel = &kernel;
    std::vector<size_t> order((size_t)grid.x * grid.y * grid.z);
    std::iota(order.begin(), order.end(), 0);
    shuffle(order.data(), order.size());
    for (size_t index : order) {
        blockIdx = {(unsigned)(index % grid.x), (unsigned)(index / grid.x % grid.y),
                    (unsigned)(index / grid.x / grid.y)};
        if (!run_block()) {
            started_threads = 0;
            return;
        }
    }
}

void __syncthreads(SimtSite site) { /* NOLINT(bugprone-reserved-identifier) */
    wait_at({nullptr, site});
}

void simt_meet(SimtInstruction instruction, void *operands, SimtSite site) {
    operands_of[threadIdx.x] = operands;
    wait_at({instruction, site});
}

bool simt_is_shared(const void *address, size_t bytes) {
    return address >= simt_shared_memory && (const char *)address + bytes <= shared_end;
}
