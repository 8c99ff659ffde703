/* Kernel launches and their limits. */
#include "tests/cudasim/launch.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "tests/cudasim/faults.h"
#include "tests/cudasim/memory.h"

using namespace cudasim;

namespace {

constexpr size_t SHARED_BYTES = 48 * KIB, ARGUMENT_BYTES = 4 * KIB;
constexpr unsigned BLOCK_THREADS = 1024;

/* Its first use loads it, which takes memory. */
void load_kernel(Gpu &gpu, const void *function) {
    require(function, "the kernel is NULL", cudaErrorInvalidDeviceFunction);
    if (!gpu.kernels.count(function))
        require_no_waiting_transfer();
    gpu.kernels.insert(function);
}

bool within(dim3 size, dim3 limit) {
    return size.x >= 1 && size.y >= 1 && size.z >= 1 && size.x <= limit.x && size.y <= limit.y &&
           size.z <= limit.z;
}

void check_shape(dim3 grid, dim3 block) {
    if (!within(grid, {INT32_MAX, 65535, 65535}) ||
        !within(block, {BLOCK_THREADS, BLOCK_THREADS, 64}) ||
        block.x * block.y * block.z > BLOCK_THREADS)
        refuse(cudaErrorInvalidConfiguration,
               text("a grid of %ux%ux%u blocks of %ux%ux%u threads is outside the limits", grid.x,
                    grid.y, grid.z, block.x, block.y, block.z));
}

/* Arguments have no types here. A count or a round float beside stale padding can equal a mapped
 * address, so words with such a low half are let through. */
bool looks_like_pointer(char *word) {
    auto low = (uint32_t)(uintptr_t)word;
    if (low % 16 != 0 || low < (1U << 24) || low % (1U << 20) == 0)
        return false;
    unsigned char resident;
    return mincore(word - low % getpagesize(), 1, &resident) == 0;
}

void check_pointers(const Gpu &gpu, const void *arguments, size_t bytes) {
    for (size_t offset = 0; offset + sizeof(char *) <= bytes; offset += sizeof(char *)) {
        char *word;
        memcpy(&word, static_cast<const char *>(arguments) + offset, sizeof word);
        if (!reachable(gpu, word) && looks_like_pointer(word))
            refuse(cudaErrorIllegalAddress,
                   text("the argument at byte %zu points to the host, a wrong device or freed "
                        "memory",
                        offset));
    }
}

} // namespace

cudaError_t cudasim_launch(const void *function, dim3 grid, dim3 block, size_t shared_bytes,
                           cudaStream_t stream, GridStart start_grid, bool early,
                           const void *arguments, size_t argument_bytes) {
    return call("cudaLaunchKernel", [&] {
        Stream &target = use_stream(stream);
        check_shape(grid, block);
        load_kernel(*target.gpu, function);
        require(shared_bytes <= SHARED_BYTES, "over 48 KiB of shared memory needs an opt-in");
        require(argument_bytes <= ARGUMENT_BYTES, "the arguments are over 4 KiB");
        require(!early || settings().capability >= 90, "a dependent launch needs sm_90");
        check_pointers(*target.gpu, arguments, argument_bytes);
        machine().counters.launches += !target.capture;
        begin_launch(target);
        submit(target, {[start_grid] { start_grid()(); }, true, early ? start_grid : nullptr});
    });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attr, const void *func) {
    return call(__func__, [&] {
        *attr = cudaFuncAttributes{};
        load_kernel(current_gpu(), func);
        attr->ptxVersion = attr->binaryVersion = settings().capability;
    });
}
