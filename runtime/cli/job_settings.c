#include "runtime/cli/job_settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "runtime/cli/console.h"
#include "runtime/cli/digest.h"

#define MODEL_FILES                                                                                \
    "@(*config.json|tokenizer.json|vocab.json|merges.txt|*.jinja|*.model|*.spm|*.safetensors|*."   \
    "bin)"

enum { SAMPLE_BYTES = 1 << 16, IDENTITY_BYTES = 32 };

/* Listed this way round so that a new option counts until someone decides otherwise. */
static const char *const may_change[] = {"config", "input",   "output",    "encoding",
                                         "resume", "devices", "stages",    "objective",
                                         "dtype",  "threads", "transport", "trace"};

static bool affects_results(const LayerspanOptionInfo *option) {
    for (size_t i = 0; i < sizeof may_change / sizeof *may_change; i++)
        if (strcmp(option->name, may_change[i]) == 0)
            return false;
    return strstr(option->commands, "translate") || strstr(option->commands, "generate");
}

/* Weights are too large to read for this, but training changes both their ends. What the engine
 * could not read either counts by its name alone. */
static bool digest_ends(int folder, const char *name, uint64_t *digest) {
    *digest = digest_add(DIGEST_START, name, strlen(name));
    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;
    if (descriptor < 0)
        return errno == ENOENT || errno == EACCES;
    bool ok = fstat(descriptor, &file) == 0;
    for (int end = 0; ok && S_ISREG(file.st_mode) && end < 2; end++) {
        char sample[SAMPLE_BYTES];
        ssize_t bytes =
            pread(descriptor, sample, sizeof sample, end * MAX(file.st_size - SAMPLE_BYTES, 0));
        ok = bytes >= 0;
        *digest = digest_add(*digest, sample, MAX(bytes, 0));
    }
    close(descriptor);
    return ok;
}

static bool digest_folder(DIR *folder, uint64_t *sum) {
    for (uint64_t digest = *sum = 0;; *sum += digest) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return !errno;
        digest = 0;
        if (fnmatch(MODEL_FILES, entry->d_name, FNM_EXTMATCH | FNM_PERIOD) == 0 &&
            !digest_ends(dirfd(folder), entry->d_name, &digest))
            return false;
    }
}

/* A folder is known by its files, so it may move but not be replaced. A hub id is its own name. */
static int identify_model(const char **model, char identity[static IDENTITY_BYTES]) {
    DIR *folder = opendir(*model);
    uint64_t sum = 0;
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES
                   ? 0
                   : console_cannot("read", *model);
    int status = digest_folder(folder, &sum) ? 0 : console_cannot("read", *model);
    closedir(folder);
    snprintf(identity, IDENTITY_BYTES, "folder %016" PRIx64, sum);
    *model = identity;
    return status;
}

/* A prompt may be long and private, and the record travels with the output. */
static const char *identify_prompt(const char *prompt, char identity[static IDENTITY_BYTES]) {
    snprintf(identity, IDENTITY_BYTES, "text %016" PRIx64,
             digest_add(DIGEST_START, prompt, strlen(prompt)));
    return identity;
}

static const char *setting(const Filter *filter, const char *name) {
    if (strcmp(name, "jsonl") == 0)
        return filter->input.jsonl ? "true" : NULL;
    if (strcmp(name, "json") == 0)
        return filter_writes_json(filter) ? "true" : NULL;
    if (strcmp(name, "whole") == 0)
        return input_is_list(&filter->input) ? NULL : "true";
    return layerspan_options_get(filter->options, name);
}

static int add_setting(json_t *settings, const char *name, const char *value) {
    char identity[IDENTITY_BYTES];
    if (!value)
        return 0;
    if (strcmp(name, "system") == 0)
        value = identify_prompt(value, identity);
    int status = strcmp(name, "model") == 0 ? identify_model(&value, identity) : 0;
    /* Unchecked, since it is for the engine to refuse a name that is not UTF-8. */
    return status || json_object_set_new(settings, name, json_string_nocheck(value)) == 0
               ? status
               : console_out_of_memory();
}

int job_settings_create(const Filter *filter, json_t **settings) {
    if (!(*settings = json_object()))
        return console_out_of_memory();
    int status = add_setting(*settings, "trim", filter->input.trims ? "true" : NULL);
    LayerspanOptionInfo option;
    for (size_t i = 0; !status && layerspan_option_info(i, &option); i++)
        if (affects_results(&option))
            status = add_setting(*settings, option.name, setting(filter, option.name));
    return status;
}

static bool same_value(const char *a, const char *b) {
    char *end_a, *end_b;
    return a && b &&
           (strcmp(a, b) == 0 || (strtod(a, &end_a) == strtod(b, &end_b) && !*end_a && !*end_b));
}

static bool match_one(json_t *earlier, json_t *now, const char *name, LayerspanError *error) {
    const char *before = json_string_value(json_object_get(earlier, name)),
               *after = json_string_value(json_object_get(now, name));
    if (same_value(before, after))
        return true;
    char identity[IDENTITY_BYTES];
    if (strcmp(name, "system") == 0 && before) /* which may be the prompt itself */
        return same_value(identify_prompt(before, identity), after) ||
               console_fill_error(error, LAYERSPAN_INVALID, "with another --system");
    if (strcmp(name, "model") == 0)
        return console_fill_error(error, LAYERSPAN_INVALID, "with another model");
    if (strcmp(name, "trim") == 0)
        return console_fill_error(error, LAYERSPAN_INVALID, "by another program");
    if (!before)
        return console_fill_error(error, LAYERSPAN_INVALID, "without --%s", name);
    bool is_flag = !after && strcmp(before, "true") == 0;
    return console_fill_error(error, LAYERSPAN_INVALID, "with --%s%s%s%s%s", name,
                              is_flag ? "" : " ", is_flag ? "" : before, after ? ", not " : "",
                              after ? after : "");
}

bool job_settings_match(json_t *earlier, json_t *now, LayerspanError *error) {
    json_t *sides[] = {earlier, now};
    for (int side = 0; side < 2; side++)
        for (void *at = json_object_iter(sides[side]); at;
             at = json_object_iter_next(sides[side], at))
            if (!match_one(earlier, now, json_object_iter_key(at), error))
                return false;
    return true;
}
