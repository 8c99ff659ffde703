#include "tests/cudasim/faults.h"

#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/cudasim/memory.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's bounds of this module's code. */
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start, __etext;

namespace cudasim {
namespace {

constexpr int MOST_FRAMES = 32;

/* "OFFSETS/ADDRESSES": the frames in this module, and those in a program at fixed addresses. Other
 * frames move from run to run. */
std::string stack_from(const void *site) {
    void *frames[MOST_FRAMES], **end = frames + backtrace(frames, MOST_FRAMES);
    std::string own, program;
    for (void **frame = std::find(frames, end, site); frame < end; frame++) {
        auto address = (uintptr_t)*frame, start = (uintptr_t)&__ehdr_start;
        if (address >= start && address < (uintptr_t)&__etext)
            own += text(own.empty() ? "%zx" : ",%zx", address - start);
        else if (address <= UINT32_MAX)
            program += text(program.empty() ? "%zx" : ",%zx", address);
    }
    return own + "/" + program;
}

void log_call(const char *name, const void *site) {
    static FILE *log = settings().calls.empty() ? nullptr : fopen(settings().calls.c_str(), "ae");
    if (log) {
        fprintf(log, "%s@%s\n", name, stack_from(site).c_str());
        fflush(log);
    }
}

bool is_picked(const char *name, const void *site) {
    static long turn;
    const Fault &fault = settings().failing_call;
    size_t at = fault.name.find('@');
    return turn < fault.turn && fault.name.compare(0, at, name) == 0 &&
           (at == std::string::npos || fault.name.substr(at + 1) == stack_from(site)) &&
           ++turn == fault.turn;
}

void lose(Gpu &gpu) {
    if (gpu.fault.empty())
        gpu.fault = text("GPU %d has fallen off the bus", gpu.index);
}

} // namespace

void fail_if_picked(const char *name, const void *site) {
    bool picked = is_picked(name, site);
    if (picked || (settings().failing_call.name.empty() && settings().loss.gpu < 0))
        log_call(name, site);
    if (!picked)
        return;
    if (settings().failure_lasts && has_selected_gpu())
        lose(selected_gpu());
    bool allocates = strstr(name, "Malloc") || strstr(name, "Alloc");
    throw Failure{allocates ? cudaErrorMemoryAllocation : cudaErrorUnknown,
                  text("%s failed as CUDASIM_FAIL asked", name)};
}

void begin_launch(Stream &stream) {
    const Loss &loss = settings().loss;
    Gpu *gpu = stream.gpu;
    gpu->launches += !stream.capture;
    if (stream.capture || gpu->index != loss.gpu)
        return;
    if (loss.file.empty() ? gpu->launches == loss.turn : access(loss.file.c_str(), F_OK) == 0)
        submit(stream, {[gpu] { lose(*gpu), log_call("loss", nullptr); }});
}

void report_leaks() {
    if (!settings().reports_leaks)
        return;
    if (live_allocations())
        report(text("%ld device or pinned allocations were never freed", live_allocations()));
    for (const auto &[alive, creator] : machine().handles)
        if (*alive)
            report(text("what %s made was never destroyed", creator));
}

} // namespace cudasim
