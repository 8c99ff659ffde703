/* Finds out before training whatever would keep a run from saving. */
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/memory.h"
#include "runtime/train/result.h"

/* For configs, a plot, and the history in a checkpoint. */
#define SPARE_BYTES (4 * MIB)

static bool is_folder_of(const Repository *repository, const char *path) {
    struct stat model, output;
    return !repository_commit(repository) && stat(repository_name(repository), &model) == 0 &&
           stat(path, &output) == 0 && model.st_dev == output.st_dev &&
           model.st_ino == output.st_ino;
}

static bool check_room(const Saving *saving, int64_t checkpoints, size_t result_bytes,
                       Error *error) {
    const char *path = run_folder_path(saving->folder);
    /* Values and two moments. The last checkpoint stays until the next one is whole. */
    size_t checkpoint_bytes = checkpoints ? 3 * result_weight_bytes(saving->trainee) : 0;
    bool has_one = run_folder_has_checkpoint(saving->folder);
    size_t needed = SPARE_BYTES + (has_one ? 0 : checkpoint_bytes) +
                    MAX(has_one || checkpoints > 1 ? checkpoint_bytes : 0, result_bytes);
    struct statvfs disk;
    /* Some file systems do not know their size. */
    if (statvfs(path, &disk) != 0 || !disk.f_blocks || disk.f_bavail * disk.f_frsize >= needed)
        return true;
    return error_set(error, STATUS_INVALID,
                     "the output folder %s: its disk has %s free, and the run needs %s: the result "
                     "takes %s and a checkpoint %s, which stays until the next one is whole%s",
                     path, size_text(disk.f_bavail * disk.f_frsize).text, size_text(needed).text,
                     size_text(result_bytes).text, size_text(checkpoint_bytes).text,
                     checkpoints ? "; --save-every 0 writes none" : "");
}

bool saving_check(const Saving *saving, int64_t checkpoints, Error *error) {
    const char *path = run_folder_path(saving->folder);
    Repository *model = saving->repository;
    if (is_folder_of(model, path) || is_folder_of(repository_base(model), path))
        return error_set(error, STATUS_INVALID,
                         "the output folder %s is the model's own; name a new or empty folder",
                         path);
    if (saving->trainee->method.adapter_rank && repository_adapter_config(model))
        return error_set(error, STATUS_INVALID,
                         "%s is an adapter, and adapters do not stack; tune it in full, or train "
                         "the new adapter on its base, %s",
                         repository_name(model), repository_name(repository_base(model)));
    size_t result_bytes = result_weight_bytes(saving->trainee);
    return result_stage_companions(saving, NULL, &result_bytes, error) &&
           check_room(saving, checkpoints, result_bytes, error);
}
