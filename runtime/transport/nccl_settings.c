#include "runtime/transport/nccl_settings.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static bool set(const char *variable, const char *value, bool replaces, Error *error) {
    return setenv(variable, value, replaces) == 0 || memory_exhausted(error);
}

/* NCCL logs to standard output, among the results. It takes another file from the level WARN up,
 * and empties that. */
static bool divert_log(Error *error) {
    struct stat errors;
    bool is_stream =
        fstat(STDERR_FILENO, &errors) == 0 && (S_ISFIFO(errors.st_mode) || S_ISCHR(errors.st_mode));
    const char *level = getenv("NCCL_DEBUG") ?: "";
    return set("NCCL_DEBUG_FILE", is_stream ? "/dev/stderr" : "/dev/null", false, error) &&
           (strcasecmp(level, "VERSION") != 0 || set("NCCL_DEBUG", "WARN", true, error));
}

/* Its monitoring service would open a port. */
bool nccl_set_defaults(Error *error) {
    return set("NCCL_RAS_ENABLE", "0", false, error) && divert_log(error);
}

bool nccl_keep_to_loopback(Error *error) {
    return set("NCCL_SOCKET_IFNAME", "lo", false, error);
}

/* The first end would wait for the second, and an abort of that one for the first. */
bool nccl_check_launches(Error *error) {
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING") ?: "";
    return !blocking[0] || strcmp(blocking, "0") == 0 ||
           error_set(error, STATUS_FAILED, "NCCL would hang, because CUDA_LAUNCH_BLOCKING is set");
}
