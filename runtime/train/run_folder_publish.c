/* Moves finished files into a run's folder, without loss to anyone else's. */
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "runtime/checkpoint/checksum.h"
#include "runtime/train/run_folder_internal.h"

const char *run_folder_stage(RunFolder *folder, const char *name, Error *error) {
    if (!memory_reserve(&folder->staged, &folder->staged_capacity, folder->staged_count + 1,
                        sizeof *folder->staged, error))
        return NULL;
    char *path = memory_printf(error, "%s/" PARTIAL "/%s", folder->path, name);
    return path ? folder->staged[folder->staged_count++] = path : NULL;
}

static bool write_new(const RunFolder *folder, const char *path, const void *bytes,
                      size_t size_bytes, Error *error) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0 && files_write_at(descriptor, 0, bytes, size_bytes))
        return files_sync_and_close(descriptor) ||
               run_folder_cannot_write(folder, basename(path), error);
    run_folder_cannot_write(folder, basename(path), error);
    if (descriptor >= 0)
        close(descriptor);
    return false;
}

bool run_folder_stage_bytes(RunFolder *folder, const char *name, const void *bytes,
                            size_t size_bytes, Error *error) {
    const char *path = run_folder_stage(folder, name, error);
    return path && write_new(folder, path, bytes, size_bytes, error);
}

bool run_folder_read_json(const RunFolder *folder, const char *name, json_t **object,
                          Error *error) {
    AUTO_FREE char *path = memory_printf(error, "%s/%s", folder->path, name);
    *object = path ? json_read_object(path, error) : NULL;
    return *object || error->status == STATUS_INVALID;
}

/* Stands for a file's contents. Empty if it is missing, forbidden or not a regular file. */
typedef struct {
    char text[48];
} Mark;

static bool take_mark(const RunFolder *folder, const char *inner, const char *name, Mark *mark,
                      Error *error) {
    *mark = (Mark){""};
    AUTO_FREE char *path = memory_printf(error, "%s/%s%s", folder->path, inner, name);
    WeightFile file = {path, -1};
    if (!path || (file.descriptor = files_open_regular(path, &file.size_bytes, error)) < 0)
        return error->status == STATUS_INVALID;
    uint64_t checksum;
    bool ok = checksum_file(&file, file.size_bytes, &checksum, error);
    close(file.descriptor);
    if (!ok)
        return error_wrap(error, "%s", path);
    snprintf(mark->text, sizeof mark->text, "%" PRIu64 ":%" PRIx64, file.size_bytes, checksum);
    return true;
}

static bool is_recorded(const json_t *record, const char *name, Mark mark) {
    return *mark.text && json_object_get(json_object_get(record, name), mark.text);
}

/* The folder always has a file under the old name, where the file system has hard links. */
static bool set_aside(const RunFolder *folder, const char *name, Error *error) {
    char kept[NAME_MAX + 1], note[3 * NAME_MAX];
    int number = 0, at = folder->descriptor;
    for (bool taken = true; taken;) {
        snprintf(kept, sizeof kept, "%s.kept-%d", name, ++number);
        if (!run_folder_find(folder, kept, &taken, error))
            return false;
    }
    if (linkat(at, name, at, kept, 0) != 0 && renameat(at, name, at, kept) != 0)
        return run_folder_cannot_write(folder, kept, error);
    snprintf(note, sizeof note, "%s in the output folder is not as training left it, and is now %s",
             name, kept);
    if (folder->reporter.note)
        folder->reporter.note(folder->reporter.user, note);
    return run_folder_sync(folder, ".", error);
}

/* Until the file has been replaced, a run may be found to have left either of two contents. */
static bool prepare(const RunFolder *folder, json_t *record, const char *name, Error *error) {
    Mark old, new;
    bool exists;
    if (!run_folder_find(folder, name, &exists, error) ||
        !take_mark(folder, "", name, &old, error) ||
        !take_mark(folder, PARTIAL "/", name, &new, error))
        return false;
    bool ours = is_recorded(record, name, old) || (*old.text && strcmp(old.text, new.text) == 0);
    if (exists && !ours && !set_aside(folder, name, error))
        return false;
    json_t *marks = json_pack("{s:b, s:b}", ours ? old.text : new.text, true, new.text, true);
    return json_object_set_new(record, name, marks) == 0 || memory_exhausted(error);
}

static bool write_record(const RunFolder *folder, const json_t *record, Error *error) {
    AUTO_FREE char *path = memory_printf(error, "%s/" PARTIAL "/.written", folder->path);
    AUTO_FREE char *text = json_write_text(record, JSON_INDENT(1), error);
    return path && text && write_new(folder, path, text, strlen(text), error) &&
           (renameat(AT_FDCWD, path, folder->descriptor, RECORD) == 0 ||
            run_folder_cannot_write(folder, RECORD, error)) &&
           run_folder_sync(folder, PRIVATE, error);
}

static bool is_staged(const RunFolder *folder, const char *name) {
    for (size_t i = 0; i < folder->staged_count; i++)
        if (strcmp(basename(folder->staged[i]), name) == 0)
            return true;
    return false;
}

/* One that stayed could be loaded in place of its successor. */
static bool remove_superseded(const RunFolder *folder, json_t *record, const char *pattern,
                              Error *error) {
    const char *name;
    json_t *marks;
    json_object_foreach (record, name, marks) {
        Mark mark;
        if (fnmatch(pattern, name, FNM_PATHNAME) != 0 || is_staged(folder, name))
            continue;
        if (!take_mark(folder, "", name, &mark, error))
            return false;
        if (is_recorded(record, name, mark) && unlinkat(folder->descriptor, name, 0) != 0)
            return run_folder_cannot_write(folder, name, error);
    }
    return true;
}

static bool publish(const RunFolder *folder, const char *superseded, Error *error) {
    json_auto_t *record = NULL;
    /* Without a record, every file counts as the user's. */
    if (!run_folder_read_json(folder, RECORD, &record, error) ||
        !(record || (record = memory_checked(json_object(), error))))
        return false;
    /* The checkpoint is known by its name, which spares reading it twice at each save. */
    for (size_t i = 0; i < folder->staged_count; i++) {
        const char *name = basename(folder->staged[i]);
        if (strcmp(name, RUN_CHECKPOINT_FILE) != 0 && !prepare(folder, record, name, error))
            return false;
    }
    if (!write_record(folder, record, error))
        return false;
    for (size_t i = 0; i < folder->staged_count; i++) {
        const char *name = basename(folder->staged[i]);
        if (renameat(AT_FDCWD, folder->staged[i], folder->descriptor, name) != 0)
            return run_folder_cannot_write(folder, name, error);
        if (!run_folder_sync(folder, ".", error))
            return false;
    }
    return !superseded || remove_superseded(folder, record, superseded, error);
}

bool run_folder_publish(RunFolder *folder, const char *superseded, Error *error) {
    bool ok = publish(folder, superseded, error);
    run_folder_discard(folder);
    return ok;
}

bool run_folder_write(RunFolder *folder, const char *name, const void *bytes, size_t size_bytes,
                      Error *error) {
    if (run_folder_stage_bytes(folder, name, bytes, size_bytes, error))
        return run_folder_publish(folder, NULL, error);
    run_folder_discard(folder);
    return false;
}
