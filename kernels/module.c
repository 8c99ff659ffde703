#include "kernels/module.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

#define BUILD_HINT                                                                                 \
    ". Install the CUDA toolkit and NCCL and build again; or run on the CPU with --devices cpu"

static struct {
    void *handle;
    const Backend *backend;
    int count;
    Error error;
} module;

static bool has_device_files(void) {
    glob_t nodes;
    bool found = glob("/dev/nvidia[0-9]*", 0, NULL, &nodes) == 0;
    globfree(&nodes);
    return found;
}

/* Asking the module would cost the 90 ms that cuBLAS takes to load. /dev/dxg is WSL's GPU. */
static bool machine_has_nvidia_gpu(void) {
    return has_device_files() || access("/proc/driver/nvidia/version", F_OK) == 0 ||
           (access("/dev/dxg", F_OK) == 0 && access("/usr/lib/wsl/lib/libcuda.so.1", F_OK) == 0);
}

/* CUDA says the same of a card without this library as of no card. */
static bool check_driver_library(Error *error) {
    return !has_device_files() || dlopen("libcuda.so.1", RTLD_LAZY) ||
           error_set(error, STATUS_FAILED,
                     "cannot use the GPU: %s. Install the NVIDIA driver's CUDA library; or run on "
                     "the CPU with --devices cpu",
                     dlerror());
}

bool module_find(const char *name, char path[PATH_MAX], Error *error) {
    Dl_info info;
    struct link_map *file;
    char folder[PATH_MAX];
    bool in_library = dladdr1(&module, &info, (void **)&file, RTLD_DL_LINKMAP) && file->l_name[0];
    if (in_library ? dlinfo(file, RTLD_DI_ORIGIN, folder) != 0
                   : !realpath("/proc/self/exe", folder))
        return error_set(error, STATUS_FAILED, "cannot find the running program: %m");
    const char *origin = in_library ? folder : dirname(folder);
    const char *places[] = {".", in_library ? MODULES_FROM_LIBRARY : MODULES_FROM_PROGRAMS};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        bool exists = false;
        if (snprintf(path, PATH_MAX, "%s/%s/%s", origin, places[i], name) < PATH_MAX &&
            !files_exist(path, &exists, error))
            return false;
        if (exists)
            return true;
    }
    return error_set(error, STATUS_FAILED, "%s is neither in %s nor in %s from there", name, origin,
                     places[1]);
}

static bool load(Error *error) {
    char found[PATH_MAX];
    const char *path = getenv("LAYERSPAN_CUDA_MODULE");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!path && ((visible && !*visible) || !machine_has_nvidia_gpu()))
        return true;
    if (!path || !strchr(path, '/')) {
        Error cause;
        if (!module_find(path ? path : "layerspan-cuda.so", found, &cause))
            return error_set(error, cause.status, "cannot use the GPU: %s" BUILD_HINT,
                             cause.message);
        path = found;
    }
    module.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!module.handle)
        return error_set(error, STATUS_FAILED, "cannot use the GPU: %s" BUILD_HINT, dlerror());
    const Backend *backend = module_symbol(CUDA_BACKEND_SYMBOL, error);
    if (!backend || !backend->count_gpus(&module.count, error))
        return false;
    module.backend = module.count ? backend : NULL;
    return module.count || check_driver_library(error);
}

static void load_once(void) {
    Error error;
    if (!load(&error))
        module.error = error;
}

bool module_find_gpus(const Backend **backend, int *count, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (module.error.status != STATUS_OK) {
        *error = module.error;
        return false;
    }
    *backend = module.backend;
    *count = module.count;
    return true;
}

const void *module_symbol(const char *name, Error *error) {
    const void *symbol = dlsym(module.handle, name);
    if (!symbol)
        error_format(error, STATUS_FAILED, "the CUDA module lacks %s; build it again", name);
    return symbol;
}
