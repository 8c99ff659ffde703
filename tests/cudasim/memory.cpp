#include "tests/cudasim/memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "tests/cudasim/streams.h"
#include "tests/cudasim/traffic.h"

namespace cudasim {
namespace {

constexpr size_t ALIGN_BYTES = 256;
constexpr size_t GUARD_BYTES = 64 * KIB; /* also a multiple of any page size */
constexpr size_t PATTERN_BYTES = 32 * MIB;
constexpr size_t MAX_PITCH_BYTES = INT32_MAX;

/* The mapping is a guard, the pages and a guard; the data ends as near the second as it can. */
struct Allocation {
    Gpu *gpu; /* NULL for pinned host memory */
    char *pages, *data;
    size_t page_bytes, bytes;
};

std::vector<Allocation> &allocations() {
    static auto *live = new std::vector<Allocation>;
    return *live;
}

const Gpu *opened;
struct sigaction earlier_handler;

const Allocation *find(const void *pointer) {
    for (const Allocation &allocation : allocations())
        if (pointer >= allocation.pages - GUARD_BYTES &&
            pointer < allocation.pages + allocation.page_bytes + GUARD_BYTES)
            return &allocation;
    return nullptr;
}

bool holds(const Allocation &allocation, const void *start, size_t bytes) {
    size_t offset = (uintptr_t)start - (uintptr_t)allocation.data;
    return offset <= allocation.bytes && bytes <= allocation.bytes - offset;
}

/* Says what the access was, then lets it fault again under the handler from before. */
void explain_fault(int /*signal*/, siginfo_t *info, void * /*context*/) {
    if (const Allocation *allocation = find(info->si_addr)) {
        const char *message = "cudasim: the host or a wrong device touched device memory\n";
        if (!holds(*allocation, info->si_addr, 1))
            message = "cudasim: an access ran past an allocation\n";
        [[maybe_unused]] ssize_t written = write(STDERR_FILENO, message, strlen(message));
    }
    sigaction(SIGSEGV, &earlier_handler, nullptr);
}

void require_host(bool succeeded) {
    if (!succeeded)
        throw Failure{cudaErrorMemoryAllocation, text("the host refused: %s", strerror(errno))};
}

int start_memory() {
    struct sigaction action = {};
    action.sa_sigaction = explain_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &earlier_handler);
    return memfd_create("cudasim", MFD_CLOEXEC);
}

/* A file of 0xff bytes, which are NaN in every float type. Private mappings of it cost nothing
 * until they are written. */
int pattern_file(size_t bytes) {
    static const int file = start_memory();
    static size_t filled_bytes;
    for (; filled_bytes < bytes; filled_bytes += GUARD_BYTES) {
        const std::string block(GUARD_BYTES, '\xff');
        require_host(pwrite(file, block.data(), GUARD_BYTES, filled_bytes) == (ssize_t)GUARD_BYTES);
    }
    return file;
}

void *allocate(Gpu *gpu, size_t bytes) {
    size_t page_bytes = size_round_up(bytes, GUARD_BYTES);
    void *mapping = mmap(nullptr, page_bytes + 2 * GUARD_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require_host(mapping != MAP_FAILED);
    char *pages = static_cast<char *>(mapping) + GUARD_BYTES;
    for (size_t offset = 0; offset < page_bytes; offset += PATTERN_BYTES) {
        size_t piece = std::min(PATTERN_BYTES, page_bytes - offset);
        require_host(mmap(pages + offset, piece, gpu ? PROT_NONE : PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, pattern_file(piece),
                          0) != MAP_FAILED);
    }
    char *end = pages + page_bytes, *data = end - size_round_up(bytes, ALIGN_BYTES);
    ASAN_POISON_MEMORY_REGION(pages, data - pages);
    ASAN_POISON_MEMORY_REGION(data + bytes, end - data - bytes);
    allocations().push_back({gpu, pages, data, page_bytes, bytes});
    return data;
}

/* The addresses stay reserved, so that a stale pointer faults. */
void release(Gpu *gpu, void *data) {
    const Allocation *found = find(data);
    require(found && found->data == data, "the pointer is not a live allocation");
    require(found->gpu == gpu, "wrong device: the memory belongs elsewhere");
    require_host(mmap(found->pages, found->page_bytes, PROT_NONE,
                      MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                      0) != MAP_FAILED);
    if (gpu)
        gpu->used_bytes -= found->page_bytes;
    allocations().erase(allocations().begin() + (found - allocations().data()));
}

void require_may_allocate() {
    require_not_capturing();
    require_no_waiting_transfer();
}

/* Whether the host's side of a copy is pinned. */
bool check_host_range(const void *start, size_t bytes) {
    const Allocation *allocation = find(start);
    if (!allocation)
        return false;
    require(!allocation->gpu, "the host's side of the copy is device memory");
    require(holds(*allocation, start, bytes), "the copy runs past its pinned memory");
    return true;
}

void check_copy(const Stream &stream, void *to, size_t to_bytes, const void *from,
                size_t from_bytes, cudaMemcpyKind kind) {
    bool upload = kind == cudaMemcpyHostToDevice, download = kind == cudaMemcpyDeviceToHost;
    require(upload || download || kind == cudaMemcpyDeviceToDevice, "the copy has no direction");
    if (!upload)
        require_device_range(*stream.gpu, from, from_bytes, "the source");
    if (!download)
        require_device_range(*stream.gpu, to, to_bytes, "the destination");
    require((uintptr_t)to + to_bytes <= (uintptr_t)from ||
                (uintptr_t)from + from_bytes <= (uintptr_t)to,
            "the source and the destination overlap");
    if ((upload || download) &&
        !check_host_range(upload ? from : to, upload ? from_bytes : to_bytes)) {
        require(!stream.capture, "a copy of pageable memory cannot be captured");
        machine().counters.pageable_copies++;
    }
}

void copy_now(void *to, const void *from, size_t bytes) {
    cudasim_touch(from, bytes, false, false, 0);
    cudasim_touch(to, bytes, true, false, 0);
    memcpy(to, from, bytes);
}

} // namespace

void charge(Gpu &gpu, size_t bytes) {
    if (bytes > settings().memory_bytes - gpu.used_bytes)
        throw Failure{cudaErrorMemoryAllocation, "out of memory"};
    gpu.used_bytes += bytes;
    machine().counters.allocations++;
}

void require_no_waiting_transfer() {
    require(machine().unmatched_transfers == 0,
            "taking or freeing memory while a NCCL operation waits for its peer can deadlock",
            cudaErrorNotPermitted);
}

void require_device_range(const Gpu &gpu, const void *start, size_t bytes, const char *what) {
    const Allocation *allocation = find(start);
    if (!allocation || !allocation->gpu)
        refuse(cudaErrorInvalidValue, text("%s is not device memory", what));
    if (allocation->gpu != &gpu)
        refuse(cudaErrorInvalidValue, text("wrong device: %s is on GPU %d, not GPU %d", what,
                                           allocation->gpu->index, gpu.index));
    if (!holds(*allocation, start, bytes))
        refuse(cudaErrorInvalidValue, text("%s runs past its allocation", what));
}

bool reachable(const Gpu &gpu, const void *pointer) {
    const Allocation *allocation = find(pointer);
    return allocation && (!allocation->gpu || allocation->gpu == &gpu);
}

void open_memory(const Gpu *gpu) {
    if (gpu == opened)
        return;
    for (const Allocation &allocation : allocations())
        if (allocation.gpu && (allocation.gpu == gpu || allocation.gpu == opened))
            require_host(mprotect(allocation.pages, allocation.page_bytes,
                                  allocation.gpu == gpu ? PROT_READ | PROT_WRITE : PROT_NONE) == 0);
    opened = gpu;
}

long live_allocations() {
    return (long)allocations().size();
}

} // namespace cudasim

using namespace cudasim;

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    return call(__func__, [&] {
        *total = settings().memory_bytes;
        *free = *total - current_gpu().used_bytes;
    });
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    return call(__func__, [&] {
        Gpu &gpu = current_gpu();
        require_may_allocate();
        charge(gpu, std::max(size, size_round_up(size, GUARD_BYTES)));
        *devPtr = size ? allocate(&gpu, size) : nullptr;
    });
}

cudaError_t cudaFree(void *devPtr) {
    return releasing_call(__func__, [&] {
        if (devPtr) {
            require_may_allocate();
            drain(&selected_gpu());
            release(&selected_gpu(), devPtr);
        }
        return &selected_gpu();
    });
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned /*flags*/) {
    return call(__func__, [&] {
        current_gpu();
        require_may_allocate();
        machine().counters.allocations++;
        *pHost = size ? allocate(nullptr, size) : nullptr;
    });
}

cudaError_t cudaFreeHost(void *ptr) {
    return releasing_call(__func__, [&] {
        if (ptr) {
            require_may_allocate();
            drain(&selected_gpu());
            release(nullptr, ptr);
        }
        return &selected_gpu();
    });
}

/* Even pageable memory is read late: CUDA does not promise to stage it before returning. */
cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return call(__func__, [&] {
        Stream &target = use_stream(stream);
        if (count == 0)
            return;
        check_copy(target, dst, count, src, count, kind);
        submit(target, {[=] { copy_now(dst, src, count); }});
    });
}

/* Each side counts as one range, with the gaps between its rows. */
cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
    return call(__func__, [&] {
        Stream &target = use_stream(stream);
        require(width <= std::min(dpitch, spitch) && std::max(dpitch, spitch) <= MAX_PITCH_BYTES,
                "a pitch is less than the width, or over the limit", cudaErrorInvalidPitchValue);
        if (width == 0 || height == 0)
            return;
        check_copy(target, dst, (height - 1) * dpitch + width, src, (height - 1) * spitch + width,
                   kind);
        submit(target, {[=] {
                   for (size_t row = 0; row < height; row++)
                       copy_now(static_cast<char *>(dst) + row * dpitch,
                                static_cast<const char *>(src) + row * spitch, width);
               }});
    });
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    return call(__func__, [&] {
        Stream &target = use_stream(stream);
        if (count == 0)
            return;
        require_device_range(*target.gpu, devPtr, count, "the destination");
        submit(target, {[=] { memset(devPtr, value, count); }});
    });
}
