#include "tests/cudasim/machine.h"

#include <jansson.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <thread>

#include "base/random.h"
#include "tests/cudasim/faults.h"
#include "tests/cudasim/memory.h"
#include "tests/cudasim/traffic.h"

namespace cudasim {
namespace {

std::mutex machine_lock;
/* LeakSanitizer misreads a loaded module's thread storage if it starts 16 bytes into a page. */
alignas(64) thread_local const char *current_call;
thread_local Failure last_failure;

long parse_number(const char *variable, const char *digits) {
    char *end = nullptr;
    long value = strtol(digits, &end, 10);
    if (end == digits || *end || value < 0) {
        fprintf(stderr, "cudasim: %s needs a whole number, not \"%s\"\n", variable, digits);
        _Exit(STATUS_INVALID);
    }
    return value;
}

long number_from(const char *variable, long otherwise) {
    const char *digits = getenv(variable);
    return digits ? parse_number(variable, digits) : otherwise;
}

/* "name:n", or "name" for the first turn. */
Fault fault_from(const char *variable) {
    const char *value = getenv(variable);
    if (!value)
        return {};
    const char *colon = strchrnul(value, ':');
    return {std::string(value, colon), *colon ? parse_number(variable, colon + 1) : 1};
}

Loss loss_from(const char *variable) {
    const char *value = getenv(variable);
    if (!value)
        return {-1, 0, ""};
    const char *colon = strchrnul(value, ':'), *when = *colon ? colon + 1 : "1";
    long gpu = parse_number(variable, std::string(value, colon).c_str());
    return *when == '/' ? Loss{gpu, 0, when} : Loss{gpu, parse_number(variable, when), ""};
}

Settings read_settings() {
    Settings read{};
    read.gpus = number_from("CUDASIM_GPUS", 4);
    read.capability = number_from("CUDASIM_CAPABILITY", 75);
    read.oldest_built = number_from("CUDASIM_OLDEST_BUILT", 60);
    read.driver = number_from("CUDASIM_DRIVER", CUDART_VERSION);
    read.patience_seconds = number_from("CUDASIM_PATIENCE_S", 60);
    read.epilogues = number_from("CUDASIM_EPILOGUES", read.capability >= 70);
    read.int8_products = number_from("CUDASIM_INT8_PRODUCTS", 1);
    read.seed = number_from("CUDASIM_SEED", 1);
    read.memory_bytes = number_from("CUDASIM_MEMORY_MIB", 14912) * MIB;
    read.failing_call = fault_from("CUDASIM_FAIL");
    read.broken_links = fault_from("CUDASIM_LINKS");
    read.failure_lasts = number_from("CUDASIM_FAIL_LASTS", 0);
    read.reports_leaks = number_from("CUDASIM_LEAKS", 0);
    const char *calls = getenv("CUDASIM_CALLS");
    read.calls = calls ? calls : "";
    read.loss = loss_from("CUDASIM_LOSE");
    const std::string &how = read.broken_links.name;
    if (!how.empty() && how != "garble" && how != "hang" && how != "mute") {
        fprintf(stderr, "cudasim: CUDASIM_LINKS is garble, hang or mute, not %s\n", how.c_str());
        _Exit(STATUS_INVALID);
    }
    return read;
}

std::map<std::string, long> numbers() {
    const Counters &counters = machine().counters;
    std::map<std::string, long> all = {
        {"launches", counters.launches},
        {"matmuls", counters.matmuls},
        {"graph_launches", counters.graph_launches},
        {"graph_kernels", counters.graph_kernels},
        {"host_waits", counters.host_waits},
        {"transfers", counters.transfers},
        {"communicators", counters.communicators},
        {"allocations", counters.allocations},
        {"timed_events", counters.timed_events},
        {"pageable_copies", counters.pageable_copies},
        {"violations", counters.violations},
        {"live_allocations", live_allocations()},
    };
    for (const Gpu &gpu : machine().gpus)
        all[text("launches_on_%d", gpu.index)] = gpu.launches;
    return all;
}

void write_counters() {
    const char *path = getenv("CUDASIM_STATS");
    if (!path)
        return;
    json_t *report = json_object(), *graphs = json_array();
    for (const auto &[name, value] : numbers())
        json_object_set_new(report, name.c_str(), json_integer(value));
    for (long kernels : machine().counters.kernels_per_graph)
        json_array_append_new(graphs, json_integer(kernels));
    json_object_set_new(report, "kernels_per_graph", graphs);
    if (json_dump_file(report, path, 0) != 0)
        fprintf(stderr, "cudasim: cannot write %s\n", path);
    json_decref(report);
}

void end_run() {
    std::lock_guard<std::mutex> hold(machine_lock);
    report_leaks();
    write_counters();
}

Machine *create_machine() {
    auto *created = new Machine{};
    for (int index = 0; index < settings().gpus; index++)
        created->gpus.emplace_back().index = index;
    atexit(end_run);
    return created;
}

cudaError_t guarded(const char *name, const std::function<void()> &body) {
    std::lock_guard<std::mutex> hold(machine_lock);
    current_call = name;
    try {
        body();
        return cudaSuccess;
    } catch (const Failure &failure) {
        last_failure = failure;
        return failure.code;
    }
}

} // namespace

const Settings &settings() {
    static const Settings *read = new Settings(read_settings());
    return *read;
}

Machine &machine() {
    static Machine *only = create_machine();
    return *only;
}

uint64_t draw(uint64_t limit) {
    return random_bits(settings().seed, machine().draws++) % limit;
}

std::string text(const char *format, ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return line;
}

void report(const std::string &reason) {
    machine().counters.violations++;
    fprintf(stderr, "cudasim: %s\n", reason.c_str());
}

void refuse(cudaError_t code, const std::string &reason) {
    std::string named = current_call + (": " + reason);
    report(named);
    throw Failure{code, named};
}

void fault(Gpu &gpu, const std::string &reason) {
    if (!gpu.fault.empty())
        return;
    gpu.fault = text("GPU %d: %s", gpu.index, reason.c_str());
    report(gpu.fault);
}

void throw_if_faulted(const Gpu &gpu) {
    if (!gpu.fault.empty())
        throw Failure{cudaErrorLaunchFailure, gpu.fault};
}

cudaError_t call(const char *name, const std::function<void()> &body) {
    return guarded(name, [&, site = __builtin_return_address(0)] {
        fail_if_picked(name, site);
        body();
    });
}

cudaError_t releasing_call(const char *name, const std::function<const Gpu *()> &body) {
    return guarded(name, [&, site = __builtin_return_address(0)] {
        const Gpu *owner = body();
        fail_if_picked(name, site);
        if (owner)
            throw_if_faulted(*owner);
    });
}

void note_handle(const bool *alive) {
    machine().handles.emplace_back(alive, current_call);
}

void pause(bool sleep) {
    machine_lock.unlock();
    if (sleep)
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    else
        std::this_thread::yield();
    machine_lock.lock();
}

const std::string &last_reason() {
    return last_failure.reason;
}

} // namespace cudasim

using namespace cudasim;

long layerspan_cudasim_counter(const char *name) {
    std::lock_guard<std::mutex> hold(machine_lock);
    return numbers().try_emplace(name, -1).first->second;
}

uint64_t cudasim_seed() {
    return settings().seed;
}

int cudasim_oldest_built() {
    return settings().oldest_built;
}

int cudasim_capability() {
    return settings().capability;
}

void cudasim_fail(const char *message) {
    if (!machine().running) {
        fprintf(stderr, "cudasim: outside any launch: %s\n", message);
        abort();
    }
    fault(*machine().running, message);
}

const char *cudaGetErrorString(cudaError_t error) {
    return error == last_failure.code ? last_failure.reason.c_str() : "a simulated CUDA error";
}
