#include "kernels/module.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CPU_HINT "; or run on the CPU with --devices cpu"

static struct {
    void *handle;
    const Backend *backend;
    int count;
    Error error;
} module;

/* Asking the module would cost the 90 ms that cuBLAS takes to load. /dev/dxg is WSL's GPU. */
static bool machine_has_nvidia_gpu(void) {
    glob_t nodes;
    bool found = glob("/dev/nvidia[0-9]*", 0, NULL, &nodes) == 0;
    globfree(&nodes);
    return found || access("/proc/driver/nvidia/version", F_OK) == 0 ||
           (access("/dev/dxg", F_OK) == 0 && access("/usr/lib/wsl/lib/libcuda.so.1", F_OK) == 0);
}

static bool load(Error *error) {
    char program[PATH_MAX], beside_program[PATH_MAX];
    const char *path = getenv("LAYERSPAN_CUDA_MODULE");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!path) {
        if ((visible && !*visible) || !machine_has_nvidia_gpu())
            return true;
        if (!realpath("/proc/self/exe", program))
            return error_set(error, STATUS_FAILED, "cannot find the running program: %m");
        snprintf(beside_program, sizeof beside_program, "%s/layerspan-cuda.so", dirname(program));
        path = beside_program;
    }
    module.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!module.handle)
        return error_set(error, STATUS_FAILED,
                         "cannot use the GPU: %s. Install the CUDA toolkit and NCCL and build "
                         "again" CPU_HINT,
                         dlerror());
    const Backend *backend = module_symbol(CUDA_BACKEND_SYMBOL, error);
    if (!backend || !backend->count_gpus(&module.count, error))
        return false;
    module.backend = module.count ? backend : NULL;
    return true;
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
