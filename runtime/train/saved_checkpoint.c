/* A training checkpoint is one safetensors file; docs/checkpoints.md has its layout. Every later
 * release must open version 1, and must keep "about" so that earlier ones can say why they fail. */
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "runtime/checkpoint/checksum.h"
#include "runtime/checkpoint/tensor_writer.h"
#include "runtime/train/footing.h"
#include "runtime/train/named.h"
#include "runtime/train/saving.h"

enum { VERSION = 1 };

/* Room for the largest config.json. */
#define MOST_ABOUT_BYTES (32 * MIB)

static const char ABOUT[] = "about", CHECKSUM[] = "checksum";

static const struct {
    Slot slot;
    const char *prefix;
} SAVED[] = {{SLOT_VALUE, "value/"}, {SLOT_MEAN, "mean/"}, {SLOT_VARIANCE, "variance/"}};

struct SavedCheckpoint {
    char *path;
    Checkpoint *tensors;
    json_t *about;
};

/* One slot of one weight, on its way into or out of the file. */
typedef struct {
    int weight, count;
    Slot slot;
    NamedTensor tensors[MAX_PARTS];
    TensorWriter *writer;
    const Checkpoint *file;
} Entry;

static int entry_count(const Trainee *trainee) {
    return (int)(trainee->program->weight_count * COUNT_OF(SAVED));
}

static Entry entry_at(const Trainee *trainee, int number) {
    size_t kind = number % COUNT_OF(SAVED), length = strlen(SAVED[kind].prefix);
    Entry entry = {.weight = number / (int)COUNT_OF(SAVED), .slot = SAVED[kind].slot};
    entry.count = named_tensors(trainee, entry.weight, entry.tensors);
    for (NamedTensor *tensor = entry.tensors; tensor < entry.tensors + entry.count; tensor++) {
        memmove(tensor->name + length, tensor->name, sizeof tensor->name - length);
        memcpy(tensor->name, SAVED[kind].prefix, length);
    }
    return entry;
}

/* Padded to a whole number of words. The caller frees it. */
static char *describe(const Saving *saving, const json_t *state, Error *error) {
    const Method *method = &saving->trainee->method;
    json_auto_t *about =
        json_pack("{s:i, s:i, s:f, s:O}", "version", VERSION, "rank", method->adapter_rank, "scale",
                  (double)method->adapter_scale, "state", state);
    bool whole = json_object_update(about, saving->footing) == 0;
    AUTO_FREE char *text = json_write_text(whole ? about : NULL, JSON_COMPACT, error);
    return text ? memory_printf(error, "%-*s", (int)size_round_up(strlen(text), 8), text) : NULL;
}

static bool put_values(void *context, int part, size_t first, size_t count, float *values,
                       Error *error) {
    const Entry *entry = context;
    return tensor_writer_put(entry->writer, entry->tensors[part].name, first * sizeof *values,
                             values, count * sizeof *values, error);
}

static bool write_file(const Saving *saving, const char *about, TensorWriter *writer,
                       Error *error) {
    const Trainee *trainee = saving->trainee;
    if (!tensor_writer_declare_bytes(writer, ABOUT, strlen(about), error))
        return false;
    for (int number = 0; number < entry_count(trainee); number++) {
        Entry entry = entry_at(trainee, number);
        for (NamedTensor *tensor = entry.tensors; tensor < entry.tensors + entry.count; tensor++)
            if (!tensor_writer_declare_f32(writer, tensor->name, tensor->rank, tensor->shape,
                                           error))
                return false;
    }
    const char *path = run_folder_stage(saving->folder, RUN_CHECKPOINT_FILE, error);
    if (!path || !tensor_writer_declare_bytes(writer, CHECKSUM, sizeof(uint64_t), error) ||
        !tensor_writer_open(writer, path, error) ||
        !tensor_writer_put(writer, ABOUT, 0, about, strlen(about), error))
        return false;
    for (int number = 0; number < entry_count(trainee); number++) {
        Entry entry = entry_at(trainee, number);
        entry.writer = writer;
        if (entry.count && !named_read(saving->trainer, trainee, entry.weight, entry.slot,
                                       &(NamedVisitor){put_values, &entry}, error))
            return false;
    }
    uint64_t checksum = writer->checksum;
    return tensor_writer_put(writer, CHECKSUM, 0, &checksum, sizeof checksum, error) &&
           tensor_writer_finish(writer, error);
}

bool saving_write_checkpoint(const Saving *saving, const json_t *state, Error *error) {
    AUTO_FREE char *about = describe(saving, state, error);
    TensorWriter writer = {0};
    bool ok = about && write_file(saving, about, &writer, error);
    tensor_writer_release(&writer);
    if (ok)
        return run_folder_publish(saving->folder, NULL, error);
    run_folder_discard(saving->folder);
    return false;
}

static bool damaged(const SavedCheckpoint *saved, const char *how, Error *error) {
    return error_set(error, STATUS_INVALID, "%s is damaged: %s", saved->path, how);
}

static bool read_about(SavedCheckpoint *saved, Error *error) {
    const Tensor *about = checkpoint_find(saved->tensors, ABOUT);
    const WeightFile *file = about ? checkpoint_file(saved->tensors, about) : NULL;
    if (!about || about->rank != 1 || (uint64_t)about->shape[0] > MOST_ABOUT_BYTES)
        return damaged(saved, "it does not say what it is", error);
    AUTO_FREE char *text = memory_alloc(about->shape[0], 1, error);
    if (!text || !weight_file_read(file, about->offset_bytes, about->shape[0], text, error))
        return error_wrap(error, "%s", saved->path);
    saved->about = json_parse(text, about->shape[0], JSON_ALLOW_NUL, error);
    if (!saved->about && error->status != STATUS_INVALID)
        return false;
    json_int_t version = json_integer_value(json_object_get(saved->about, "version"));
    if (version > VERSION)
        return error_set(error, STATUS_INVALID,
                         "%s has version %lld, and this release reads up to %d; resume with the "
                         "layerspan that wrote it",
                         saved->path, version, VERSION);
    uint64_t stated, found, covered_bytes = file->size_bytes - sizeof stated;
    if (!weight_file_read(file, covered_bytes, sizeof stated, &stated, error) ||
        !checksum_file(file, covered_bytes, &found, error))
        return error_wrap(error, "%s", saved->path);
    return (found == stated && json_is_object(saved_checkpoint_state(saved))) ||
           damaged(saved, "its contents do not match its checksum", error);
}

static bool open_file(SavedCheckpoint *saved, const RunFolder *folder, Error *error) {
    if (!(saved->path = memory_printf(error, "%s/" RUN_CHECKPOINT_FILE, run_folder_path(folder))))
        return false;
    saved->tensors = checkpoint_open_safetensors(saved->path, error);
    if (!saved->tensors && error->status == STATUS_INVALID)
        return error_wrap(error, "the checkpoint is damaged or unreadable");
    return saved->tensors && read_about(saved, error);
}

bool saved_checkpoint_open(const RunFolder *folder, SavedCheckpoint **saved, Error *error) {
    *saved = NULL;
    if (!run_folder_has_checkpoint(folder))
        return true;
    if ((*saved = memory_alloc(1, sizeof **saved, error)) && open_file(*saved, folder, error))
        return true;
    saved_checkpoint_close(*saved);
    *saved = NULL;
    return false;
}

void saved_checkpoint_close(SavedCheckpoint *saved) {
    if (!saved)
        return;
    json_decref(saved->about);
    checkpoint_close(saved->tensors);
    free(saved->path);
    free(saved);
}

json_t *saved_checkpoint_state(const SavedCheckpoint *saved) {
    return json_object_get(saved->about, "state");
}

static bool check_method(const SavedCheckpoint *saved, const Saving *saving, Error *error) {
    const Method *method = &saving->trainee->method;
    json_int_t rank = json_integer_value(json_object_get(saved->about, "rank"));
    double scale = json_number_value(json_object_get(saved->about, "scale"));
    if (rank != method->adapter_rank || (rank && scale != method->adapter_scale))
        return error_set(error, STATUS_INVALID,
                         "its LoRA rank and alpha are %lld and %g, but this run's are %d and %g",
                         rank, scale * (double)rank, method->adapter_rank,
                         (double)method->adapter_scale * method->adapter_rank);
    return footing_match(saved->about, saving, error);
}

static bool check_tensors(const Checkpoint *file, const Trainee *trainee, Error *error) {
    size_t expected = 2; /* ABOUT and CHECKSUM */
    for (int number = 0; number < entry_count(trainee); number++) {
        Entry entry = entry_at(trainee, number);
        expected += entry.count;
        for (NamedTensor *wanted = entry.tensors; wanted < entry.tensors + entry.count; wanted++) {
            const Tensor *found = checkpoint_find(file, wanted->name);
            if (!found || found->type != STORED_F32 || found->rank != wanted->rank ||
                memcmp(found->shape, wanted->shape, found->rank * sizeof *found->shape) != 0)
                return error_set(error, STATUS_INVALID, "it is of another model: %s %s",
                                 wanted->name, found ? "has another shape" : "is missing");
        }
    }
    return checkpoint_count(file) == expected ||
           error_set(error, STATUS_INVALID, "it is of another model: it has %zu tensors, not %zu",
                     checkpoint_count(file), expected);
}

static bool get_values(void *context, int part, size_t first, size_t count, float *values,
                       Error *error) {
    const Entry *entry = context;
    const Tensor *tensor = checkpoint_find(entry->file, entry->tensors[part].name);
    return weight_file_read(checkpoint_file(entry->file, tensor),
                            tensor->offset_bytes + first * sizeof *values, count * sizeof *values,
                            values, error);
}

bool saved_checkpoint_restore(const SavedCheckpoint *saved, const Saving *saving, Error *error) {
    const Trainee *trainee = saving->trainee;
    bool ok = check_method(saved, saving, error) && check_tensors(saved->tensors, trainee, error);
    for (int number = 0; ok && number < entry_count(trainee); number++) {
        Entry entry = entry_at(trainee, number);
        entry.file = saved->tensors;
        ok = !entry.count || named_write(saving->trainer, trainee, entry.weight, entry.slot,
                                         &(NamedVisitor){get_values, &entry}, error);
    }
    return ok || error_wrap(error, "%s", saved->path);
}
