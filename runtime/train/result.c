/* A run's result, and the files that go with its weights. */
#include "runtime/train/result.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "runtime/hub/adapter_config.h"

#define MAX_COPIED_BYTES (256 * MIB)

bool result_stage_json(RunFolder *folder, const char *name, const json_t *value, Error *error) {
    /* With all 17 digits, 1e-06 would become 9.9999999999999995e-07. */
    AUTO_FREE char *text = json_write_text(value, JSON_INDENT(2) | JSON_REAL_PRECISION(15), error);
    AUTO_FREE char *line = text ? memory_printf(error, "%s\n", text) : NULL;
    return line && (!folder || run_folder_stage_bytes(folder, name, line, strlen(line), error));
}

/* Whether it lies in "blobs", in the folder whose path is the first `bytes` of `folder`. */
static bool is_blob(const char *real, const char *folder, size_t bytes) {
    return strncmp(real, folder, bytes) == 0 && fnmatch("/blobs/*", real + bytes, 0) == 0;
}

/* CACHE/models--NAME/snapshots/COMMIT links to that model's blobs, or to those of all models. */
static bool links_within_cache(const char *folder, const char *real) {
    const char *model = strstr(folder, "/models--");
    return model && fnmatch("/models--*/snapshots/*", model, FNM_PATHNAME | FNM_LEADING_DIR) == 0 &&
           (is_blob(real, folder, strchr(model + 1, '/') - folder) ||
            is_blob(real, folder, model - folder));
}

/* A result is often published, so a link in a stranger's model must not put a private file in it.
 * The hub has no links to give. */
static bool check_link(const Repository *repository, const char *path, Error *error) {
    struct stat info;
    if (lstat(path, &info) != 0)
        return files_failed("read", path, error);
    if (!S_ISLNK(info.st_mode) || repository_commit(repository))
        return true;
    AUTO_FREE char *parent = memory_printf(error, "%.*s", (int)(basename(path) - path), path);
    if (!parent)
        return false;
    AUTO_FREE char *folder = realpath(parent, NULL);
    AUTO_FREE char *real = folder ? realpath(path, NULL) : NULL;
    if (!real)
        return files_failed("read", path, error);
    return links_within_cache(folder, real) ||
           error_set(error, STATUS_INVALID,
                     "%s is a link to %s, which is not copied into a result; if you mean it to be, "
                     "put a copy in place of the link",
                     path, real);
}

static bool find_to_copy(Repository *repository, const char *name, char **path, Error *error) {
    return repository_find(repository, name, path, error) &&
           (!*path || check_link(repository, *path, error));
}

json_t *result_read_config(const Saving *saving, Error *error) {
    AUTO_FREE char *path = NULL;
    return find_to_copy(saving->repository, "config.json", &path, error) &&
                   (path || error_set(error, STATUS_INVALID, "the model's config.json is gone"))
               ? json_read_object(path, error)
               : NULL;
}

typedef struct {
    const Saving *saving;
    RunFolder *folder;
    json_t *config; /* the model's */
    size_t *bytes;
    Error *error;
} Companions;

/* Transformers goes by config.json where tokenizer_config.json names no class, and an adapter has
 * none. The key is put into the text, which may hold integers that jansson cannot. */
static bool name_class(const Companions *making, char **text) {
    const char *class =
        json_string_value(json_object_get(making->config, "tokenizer_class"))
            ?: description_tokenizer_class(&making->saving->trainee->program->description);
    const char *rest = *text ? strchr(*text, '{') : "{}\n";
    if (!class || !rest || strstr(rest, "\"tokenizer_class\""))
        return true;
    rest++;
    json_auto_t *value = json_string(class);
    AUTO_FREE char *quoted = json_write_text(value, JSON_ENCODE_ANY, making->error);
    if (!quoted)
        return false;
    char *named = memory_printf(making->error, "{\n  \"tokenizer_class\": %s%s%s", quoted,
                                rest[strspn(rest, " \t\r\n")] == '}' ? "\n" : ",", rest);
    free(*text);
    return (*text = named);
}

static bool copy_file(const Companions *making, const char *name) {
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *bytes = NULL;
    size_t size_bytes = 0;
    if (!find_to_copy(making->saving->repository, name, &path, making->error) ||
        (path && !(bytes = files_read(path, MAX_COPIED_BYTES, &size_bytes, making->error))))
        return false;
    if (making->saving->trainee->method.adapter_rank &&
        strcmp(name, "tokenizer_config.json") == 0) {
        if (!name_class(making, &bytes))
            return false;
        size_bytes = bytes ? strlen(bytes) : 0;
    }
    *making->bytes += size_bytes;
    return !bytes || !making->folder ||
           run_folder_stage_bytes(making->folder, name, bytes, size_bytes, making->error);
}

static bool stage_model_config(const Companions *making) {
    const Trainee *trainee = making->saving->trainee;
    const Description *model = &trainee->program->description;
    Repository *base = repository_base(making->saving->repository);
    json_t *config = making->config;
    int failed = json_object_set_new(config, "dtype", json_string("float32"));
    if (json_object_get(config, "torch_dtype"))
        failed |= json_object_set_new(config, "torch_dtype", json_string("float32"));
    /* With an encoder the key means more than this tie, so both copies have to speak for it. */
    if (!trainee->method.ties.head && !model->encoder.layers)
        failed |= json_object_set_new(config, "tie_word_embeddings", json_false());
    /* Some models' languages are known only by their names. */
    if (repository_commit(base))
        failed |= json_object_set_new(config, "_name_or_path", json_string(repository_name(base)));
    return result_stage_json(making->folder, "config.json", failed ? NULL : config, making->error);
}

/* The last names of the adapted modules, such as q_proj. Every module of such a name is adapted. */
static json_t *list_targets(const Trainee *trainee) {
    json_auto_t *seen = json_object();
    json_auto_t *targets = json_array();
    for (size_t i = 0; i < trainee->program->weight_count; i++) {
        const Weight *weight = &trainee->program->weights[i];
        for (int part = 0; trainee->roles[i].down != NO_WEIGHT && part < weight->part_count;
             part++) {
            const char *name = weight->parts[part].name, *end = strrchr(name, '.');
            const char *last = (const char *)memrchr(name, '.', end - name) + 1;
            if (!json_object_getn(seen, last, end - last) &&
                (json_object_setn_new(seen, last, end - last, json_true()) != 0 ||
                 json_array_append_new(targets, json_stringn(last, end - last)) != 0))
                return NULL;
        }
    }
    return json_incref(targets);
}

static bool stage_adapter_config(const Companions *making) {
    const Trainee *trainee = making->saving->trainee;
    const Description *model = &trainee->program->description;
    const Repository *base = making->saving->repository;
    const char *name = repository_name(base), *commit = repository_commit(base);
    AUTO_FREE char *real = commit ? NULL : realpath(name, NULL);
    if (!commit && !real)
        return files_failed("read", name, making->error);
    errno = 0;
    json_auto_t *place = json_string(commit ? name : real);
    if (!place && errno != ENOMEM)
        return error_set(making->error, STATUS_INVALID,
                         "an adapter names its base in JSON, so %s needs a path in UTF-8", name);
    int rank = trainee->method.adapter_rank;
    double alpha = (double)trainee->method.adapter_scale * rank;
    bool whole = alpha < 1e9 && (float)(round(alpha) / rank) == trainee->method.adapter_scale;
    json_auto_t *config =
        json_pack("{s:s, s:s, s:O, s:s?, s:i, s:o, s:f, s:o, s:b, s:s, s:b}", "peft_type", "LORA",
                  "task_type", model->encoder.layers ? "SEQ_2_SEQ_LM" : "CAUSAL_LM",
                  "base_model_name_or_path", place, "revision", commit, "r", rank, "lora_alpha",
                  whole ? json_integer(llround(alpha)) : json_real(alpha), "lora_dropout", 0.0,
                  "target_modules", list_targets(trainee), "fan_in_fan_out",
                  model->family->transposed, "bias", "none", "inference_mode", true);
    return result_stage_json(making->folder, ADAPTER_CONFIG_FILE, config, making->error);
}

bool result_stage_companions(const Saving *saving, RunFolder *folder, size_t *bytes, Error *error) {
    json_auto_t *config = result_read_config(saving, error);
    Companions making = {saving, folder, config, bytes, error};
    if (!config)
        return false;
    for (const char *const *name = repository_tokenizer_files; *name; name++)
        if (!copy_file(&making, *name))
            return false;
    /* The config comes last: a folder that has one has all the rest. */
    if (saving->trainee->method.adapter_rank)
        return stage_adapter_config(&making);
    return copy_file(&making, "generation_config.json") && stage_model_config(&making);
}

bool saving_write_result(const Saving *saving, Error *error) {
    if (result_stage_weights(saving, error) &&
        result_stage_companions(saving, saving->folder, &(size_t){0}, error))
        return run_folder_publish(saving->folder, "model*.safetensors*", error);
    run_folder_discard(saving->folder);
    return false;
}
