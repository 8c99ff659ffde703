#include "runtime/hub/repository.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "runtime/hub/adapter_config.h"
#include "runtime/hub/snapshot.h"

enum { MAX_ID_PART_BYTES = 96 };

/* Safe in a path and in a URL as they are. */
static const char NAME_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

struct Repository {
    char *name;
    Snapshot *snapshot; /* NULL for a folder */
    Repository *base;   /* of an adapter, like the next two */
    json_t *adapter_config;
    bool has_tokenizer;
};

const char *const repository_tokenizer_files[] = {"tokenizer_config.json",
                                                  "tokenizer.json",
                                                  "special_tokens_map.json",
                                                  "added_tokens.json",
                                                  "vocab.json",
                                                  "merges.txt",
                                                  "tokenizer.model",
                                                  "spiece.model",
                                                  "sentencepiece.bpe.model",
                                                  "source.spm",
                                                  "target.spm",
                                                  "target_vocab.json",
                                                  "chat_template.jinja",
                                                  "chat_template.json",
                                                  NULL};

/* The length of the owner or name at the start of `text`, or 0. */
static size_t id_part_length(const char *text) {
    size_t length = strspn(text, NAME_CHARACTERS);
    bool valid = length > 0 && length <= MAX_ID_PART_BYTES && !strchr(".-", text[0]) &&
                 !strchr(".-", text[length - 1]);
    return valid ? length : 0;
}

/* NAME or OWNER/NAME, by the rules of huggingface_hub. */
static bool is_hub_id(const char *model) {
    size_t first = id_part_length(model);
    const char *name = first > 0 && model[first] == '/' ? model + first + 1 : model;
    size_t length = id_part_length(name);
    return length > 0 && !name[length] && !strstr(model, "--") && !strstr(model, "..");
}

/* "models/nlb" has the form of a hub id, but beside a folder "models" it is a mistyped path. */
static bool owner_is_folder(const char *id, bool *is_folder, Error *error) {
    char owner[MAX_ID_PART_BYTES + sizeof "/"];
    snprintf(owner, sizeof owner, "%.*s/", (int)id_part_length(id), id);
    return files_exist(owner, is_folder, error);
}

typedef struct {
    const char *model, *commit;
    bool hub_only;
} Wanted;

static bool locate(Repository *repository, Wanted wanted, const Reporter *reporter, Error *error) {
    const char *model = repository->name;
    if (wanted.hub_only && !is_hub_id(model))
        return error_set(error, STATUS_INVALID,
                         "the base of an adapter from the hub must be a hub id, not a path");
    if (wanted.hub_only)
        return (repository->snapshot = snapshot_open(model, wanted.commit, true, reporter, error));
    struct stat info;
    if (stat(model, &info) == 0)
        return S_ISDIR(info.st_mode) ||
               error_set(error, STATUS_INVALID,
                         "is a file; give the folder that holds config.json");
    if (errno != ENOENT && errno != ENOTDIR)
        return files_failed("read", "the folder", error);
    if (!is_hub_id(model))
        return error_set(error, STATUS_INVALID, "no such folder, and not a hub id like OWNER/NAME");
    bool mistyped;
    return owner_is_folder(model, &mistyped, error) &&
           (repository->snapshot = snapshot_open(model, wanted.commit, !mistyped, reporter, error));
}

static Repository *open_wanted(Wanted wanted, const Reporter *reporter, Error *error) {
    const char *model = wanted.model;
    Repository *repository = memory_alloc(1, sizeof *repository, error);
    if (repository && (repository->name = memory_printf(error, "%s", model)) &&
        locate(repository, wanted, reporter, error))
        return repository;
    error_format_context(error, "model %.400s", model);
    repository_close(repository);
    return NULL;
}

Repository *repository_open(const char *model, const Reporter *reporter, Error *error) {
    return open_wanted((Wanted){model}, reporter, error);
}

void repository_close(Repository *repository) {
    while (repository) {
        Repository *base = repository->base;
        json_decref(repository->adapter_config);
        snapshot_close(repository->snapshot);
        free(repository->name);
        free(repository);
        repository = base;
    }
}

Repository *repository_base(Repository *repository) {
    return repository->base ?: repository;
}

const json_t *repository_adapter_config(const Repository *repository) {
    return repository->adapter_config;
}

const char *repository_commit(const Repository *repository) {
    return repository->snapshot ? snapshot_commit(repository->snapshot) : NULL;
}

const char *repository_name(const Repository *repository) {
    return repository->name;
}

bool repository_is_file_name(const char *file) {
    size_t length = strspn(file, NAME_CHARACTERS);
    return length > 0 && length <= NAME_MAX && !file[length] && file[0] != '.';
}

const char *repository_absence_note(const Repository *repository) {
    bool offline = repository->snapshot && snapshot_is_offline(repository->snapshot);
    return offline ? " (HF_HUB_OFFLINE is set, so only the cache was searched)" : "";
}

/* A broken link is an error and not an absence, which could silently change the results. */
static bool find_in_folder(const char *folder, const char *file, char **path, Error *error) {
    AUTO_FREE char *candidate = memory_printf(error, "%s/%s", folder, file);
    struct stat info;
    if (!candidate)
        return false;
    if (lstat(candidate, &info) != 0)
        return errno == ENOENT || files_failed("read", "the file", error);
    if (stat(candidate, &info) != 0)
        return errno == ENOENT ? error_set(error, STATUS_INVALID, "a link to a missing file")
                               : files_failed("read", "the file", error);
    if (!S_ISREG(info.st_mode))
        return error_set(error, STATUS_INVALID, "not a regular file");
    *path = candidate;
    candidate = NULL;
    return true;
}

static bool is_own_file(const Repository *repository, const char *file) {
    if (!repository->base || strncmp(file, "adapter_", strlen("adapter_")) == 0)
        return true;
    for (const char *const *name = repository_tokenizer_files; *name; name++)
        if (strcmp(*name, file) == 0)
            return repository->has_tokenizer;
    return false;
}

bool repository_find(Repository *repository, const char *file, char **path, Error *error) {
    *path = NULL;
    repository = is_own_file(repository, file) ? repository : repository->base;
    if (!repository_is_file_name(file))
        return error_set(error, STATUS_INVALID, "\"%.200s\" is not a plain file name", file);
    bool ok = repository->snapshot ? snapshot_find(repository->snapshot, file, path, error)
                                   : find_in_folder(repository->name, file, path, error);
    return ok || error_wrap(error, "%s/%s", repository->name, file);
}

/* A cached model keeps working while the hub is silent: an adapter in use would be cached too. */
static bool find_adapter_config(Repository *repository, char **path, Error *error) {
    const Snapshot *snapshot = repository->snapshot;
    bool is_adapter = false, is_model = false;
    *path = NULL;
    if (snapshot && !snapshot_is_confirmed(snapshot) &&
        !(snapshot_has_cached(snapshot, ADAPTER_CONFIG_FILE, &is_adapter, error) &&
          snapshot_has_cached(snapshot, "config.json", &is_model, error)))
        return false;
    return (is_model && !is_adapter) ||
           repository_find(repository, ADAPTER_CONFIG_FILE, path, error);
}

static bool open_base(Repository *repository, const Reporter *reporter, Error *error) {
    const json_t *config = repository->adapter_config;
    /* Whoever published an adapter has no say in which of the user's folders are read. */
    Wanted wanted = {adapter_config_base(config), adapter_config_revision(config),
                     .hub_only = repository->snapshot};
    AUTO_FREE char *nested = NULL;
    if (!(repository->base = open_wanted(wanted, reporter, error)) ||
        !find_adapter_config(repository->base, &nested, error))
        return false;
    return !nested || error_set(error, STATUS_INVALID,
                                "%s is an adapter too, and adapters do not stack", wanted.model);
}

bool repository_follow_adapter(Repository *repository, const Reporter *reporter, Error *error) {
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *tokenizer = NULL;
    if (!find_adapter_config(repository, &path, error))
        return false;
    if (!path)
        return true;
    if (!(repository->adapter_config = adapter_config_read(path, error)) ||
        !repository_find(repository, "tokenizer_config.json", &tokenizer, error))
        return false;
    repository->has_tokenizer = tokenizer;
    return open_base(repository, reporter, error) ||
           error_wrap(error, "%s: base_model_name_or_path", path);
}
