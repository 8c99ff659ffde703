#include "kernels/cuda/gpus.h"

#include <stdio.h>

#include <algorithm>

#include "kernels/cuda/device.h"

bool cuda_count_gpus(int *count, Error *error) {
    *count = 0;
    cudaError_t result = cudaGetDeviceCount(count);
    if (result == cudaErrorNoDevice)
        return true;
    if (result != cudaErrorInsufficientDriver)
        return cuda_ok(result, "the NVIDIA driver is installed but unusable", error);

    /* A missing driver and an old one give the same code; only the version tells them apart. */
    int driver = 0;
    if (!cuda_ok(cudaDriverGetVersion(&driver), "reading the NVIDIA driver's version", error))
        return false;
    if (driver == 0)
        return true;
    return error_set(error, STATUS_FAILED,
                     "the NVIDIA driver supports CUDA %d.%d but this build needs CUDA %d: update "
                     "the driver, or build with an older toolkit",
                     driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
}

/* Per multiprocessor, as are the next two. */
static int f32_flops_per_clock(int capability) {
    return capability > 80 || capability == 61 || capability == 62 ? 256 : 128;
}

/* Dense 16-bit products with f32 sums, on the data-centre cards. */
static int f16_flops_per_clock(int capability) {
    switch (capability / 10) {
    case 6:
        return f32_flops_per_clock(capability);
    case 8:
        return capability == 80 ? 2048 : 1024;
    case 9:
        return 4096;
    case 10:
        return 8192;
    default:
        return 1024;
    }
}

static int int8_flops_per_clock(int capability) {
    if (capability >= FIRST_TENSOR_CAPABILITY)
        return 2 * f16_flops_per_clock(capability);
    return f32_flops_per_clock(capability) * (capability >= FIRST_DP4A_CAPABILITY ? 4 : 1);
}

static bool estimate_rates(int index, int bus_bits, GpuInfo *info, Error *error) {
    int core_khz = 0, memory_khz = 0;
    if (!cuda_ok(cudaDeviceGetAttribute(&core_khz, cudaDevAttrClockRate, index),
                 "reading the GPU's clock", error) ||
        !cuda_ok(cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, index),
                 "reading the GPU's memory clock", error))
        return false;
    info->bytes_per_second = 2e3 * memory_khz * bus_bits / 8; /* two transfers a clock */

    double clocks_per_second = 1e3 * core_khz * info->multiprocessors;
    double f16 = clocks_per_second * f16_flops_per_clock(info->capability);
    info->flops_per_second[DTYPE_F32] = clocks_per_second * f32_flops_per_clock(info->capability);
    info->flops_per_second[DTYPE_F16] = f16;
    info->flops_per_second[DTYPE_BF16] = info->capability >= FIRST_BF16_CAPABILITY ? f16 : 0;
    info->flops_per_second[DTYPE_INT8] = clocks_per_second * int8_flops_per_clock(info->capability);
    return true;
}

static int oldest_capability_built() {
#ifdef LAYERSPAN_CUDASIM
    return cudasim_oldest_built();
#else
    return std::min({__CUDA_ARCH_LIST__}) / 10;
#endif
}

static bool check_age(const GpuInfo *info, Error *error) {
    int own = info->capability, oldest = oldest_capability_built();
    if (own < OLDEST_CAPABILITY)
        return error_set(error, STATUS_INVALID, "%s is sm_%d, and sm_%d or newer is needed",
                         info->name, own, OLDEST_CAPABILITY);
    return own >= oldest ||
           error_set(error, STATUS_INVALID,
                     "%s is sm_%d, but this build starts at sm_%d: build with %s-Dgpu_archs=%d, or "
                     "choose other devices, such as --devices cpu",
                     info->name, own, oldest, own < FIRST_TENSOR_CAPABILITY ? "CUDA 12 and " : "",
                     own);
}

static bool identify(int index, GpuInfo *info, Error *error) {
    cudaDeviceProp properties;
    if (!cuda_ok(cudaGetDeviceProperties(&properties, index), "reading its properties", error))
        return false;
    *info = GpuInfo{};
    snprintf(info->name, sizeof info->name, "%.63s", properties.name);
    snprintf(info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.0",
             properties.pciDomainID & 0xfffff, properties.pciBusID & 0xff,
             properties.pciDeviceID & 0x1f);
#ifdef LAYERSPAN_CUDASIM
    info->simulated = true;
#endif
    info->capability = properties.major * 10 + properties.minor;
    info->multiprocessors = properties.multiProcessorCount;
    return estimate_rates(index, properties.memoryBusWidth, info, error);
}

bool cuda_locate_gpu(int index, char pci_address[16], Error *error) {
    GpuInfo info;
    if (!identify(index, &info, error))
        return error_wrap(error, "cuda:%d", index);
    snprintf(pci_address, sizeof info.pci_address, "%s", info.pci_address);
    return true;
}

static bool describe(int index, GpuInfo *info, Error *error) {
    return identify(index, info, error) && check_age(info, error) &&
           cuda_ok(cudaSetDevice(index), "creating its context", error) &&
           cuda_ok(cudaMemGetInfo(&info->free_bytes, &info->total_bytes), "reading its free memory",
                   error);
}

bool cuda_describe_gpu(int index, GpuInfo *info, Error *error) {
    return describe(index, info, error) || error_wrap(error, "cuda:%d", index);
}
