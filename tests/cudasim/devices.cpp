/* Finding, describing and selecting the simulated GPUs. Clocks are a T4's. */
#include <cstdio>

#include "tests/cudasim/machine.h"
#include "tests/cudasim/memory.h"

namespace cudasim {
namespace {

constexpr size_t CONTEXT_BYTES = 100 * MIB;
thread_local int selected = -1;

int attribute_value(cudaDeviceAttr attribute) {
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
        return settings().capability / 10;
    case cudaDevAttrComputeCapabilityMinor:
        return settings().capability % 10;
    case cudaDevAttrMultiProcessorCount:
        return settings().capability == 90 ? 132 : 40;
    case cudaDevAttrClockRate:
        return 1590000;
    case cudaDevAttrMemoryClockRate:
        return 5001000;
    case cudaDevAttrGlobalMemoryBusWidth:
        return 256;
    default:
        refuse(cudaErrorInvalidValue, text("attribute %d is not simulated", attribute));
    }
}

} // namespace

Gpu &gpu_at(int index) {
    if (index < 0 || index >= settings().gpus)
        throw Failure{cudaErrorInvalidDevice, "invalid device ordinal"};
    return machine().gpus[index];
}

bool has_selected_gpu() {
    return selected >= 0;
}

Gpu &selected_gpu() {
    require(has_selected_gpu(), "wrong device: this thread has selected none",
            cudaErrorInvalidDevice);
    return gpu_at(selected);
}

Gpu &current_gpu() {
    throw_if_faulted(selected_gpu());
    return selected_gpu();
}

void require_current(const Gpu &gpu) {
    if (&gpu != &selected_gpu())
        refuse(cudaErrorInvalidResourceHandle,
               text("wrong device: a handle of GPU %d was used while GPU %d is current", gpu.index,
                    selected));
    throw_if_faulted(gpu);
}

} // namespace cudasim

using namespace cudasim;

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    return call(__func__, [&] { *driverVersion = settings().driver; });
}

cudaError_t cudaGetDeviceCount(int *count) {
    return call(__func__, [&] {
        if (settings().driver / 1000 < CUDART_VERSION / 1000)
            throw Failure{cudaErrorInsufficientDriver, "the driver is missing or too old"};
        if (settings().gpus == 0)
            throw Failure{cudaErrorNoDevice, "no CUDA-capable device is detected"};
        *count = settings().gpus;
    });
}

/* Even when it reports an error, the thread has left the GPU that it had. */
cudaError_t cudaSetDevice(int device) {
    return releasing_call(__func__, [&] {
        Gpu &gpu = gpu_at(device);
        if (!gpu.has_context)
            charge(gpu, CONTEXT_BYTES);
        gpu.has_context = true;
        selected = device;
        return &gpu;
    });
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attr, int device) {
    return call(__func__, [&] {
        gpu_at(device);
        *value = attribute_value(attr);
    });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *prop, int device) {
    return call("cudaGetDeviceProperties", [&] {
        gpu_at(device);
        *prop = cudaDeviceProp{};
        snprintf(prop->name, sizeof prop->name, "Simulated %s",
                 settings().capability == 75 ? "T4" : "GPU");
        prop->major = attribute_value(cudaDevAttrComputeCapabilityMajor);
        prop->minor = attribute_value(cudaDevAttrComputeCapabilityMinor);
        prop->multiProcessorCount = attribute_value(cudaDevAttrMultiProcessorCount);
        /* The first eight sit where tests/partition/eight_gpus.xml has its cards. */
        prop->pciDomainID = device / 8;
        prop->pciBusID = 0x13 + 0x20 * (device % 8 / 2) + device % 2;
        prop->memoryBusWidth = attribute_value(cudaDevAttrGlobalMemoryBusWidth);
    });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority) {
    return call(__func__, [&] {
        current_gpu();
        *leastPriority = 0;
        *greatestPriority = -5;
    });
}
