/* Stored checkpoints hold these digests, so the way to take them must stay. */
#include "runtime/train/footing.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/checkpoint/checksum.h"
#include "runtime/train/result.h"

static bool add_rows(const Saving *saving, int weight, int rows, uint64_t *sum, Error *error) {
    const Weight *shape = &saving->trainee->program->weights[weight];
    size_t row_bytes = shape->inputs * sizeof(float);
    int most = shape->kind == WEIGHT_MATRIX ? (int)MAX(MIB / row_bytes, 1) : rows;
    AUTO_FREE float *values = memory_alloc(MIN(most, rows), row_bytes, error);
    for (int first = 0; values && first < rows; first += most) {
        int count = MIN(most, rows - first);
        if (!weight_source_read(saving->weights, weight, first, count, values, error))
            return false;
        *sum += checksum_piece(first * row_bytes, values, count * row_bytes);
    }
    return values;
}

typedef struct {
    char tuned[17], frozen[17];
} Digests;

/* Training changes every row of a matrix, so one stands for a matrix that is tuned. The others are
 * read whole, since a revision may mend the embeddings of a few tokens. */
static bool take_digests(const Saving *saving, Digests *digests, Error *error) {
    const Program *program = saving->trainee->program;
    uint64_t tuned = 0, frozen = 0;
    bool ok = true;
    for (int i = 0; ok && i < (int)program->weight_count; i++) {
        const Role *role = &saving->trainee->roles[i];
        const Weight *weight = &program->weights[i];
        if (role->origin != ORIGIN_CHECKPOINT || weight->kind == WEIGHT_FREQUENCIES)
            continue;
        if (role->down != NO_WEIGHT || role->block == BLOCK_MATRICES)
            ok = add_rows(saving, i, 1, &tuned, error);
        else if (role->block == BLOCK_FROZEN)
            ok = add_rows(saving, i, weight->outputs, &frozen, error);
    }
    snprintf(digests->tuned, sizeof digests->tuned, "%016" PRIx64, tuned);
    snprintf(digests->frozen, sizeof digests->frozen, "%016" PRIx64, frozen);
    return ok;
}

json_t *footing_describe(const Saving *saving, Error *error) {
    Digests digests;
    json_auto_t *config = result_read_config(saving, error);
    if (!config || !take_digests(saving, &digests, error))
        return NULL;
    return memory_checked(json_pack("{s:s, s:s, s:O, s:s?}", "base", digests.tuned, "frozen",
                                    digests.frozen, "config", config, "commit",
                                    repository_commit(saving->repository)),
                          error);
}

/* Saving a model again changes these, and no loss. */
static bool is_incidental(const char *key) {
    return *key == '_' || strcmp(key, "transformers_version") == 0 || strcmp(key, "dtype") == 0 ||
           strcmp(key, "torch_dtype") == 0 || strcmp(key, "use_cache") == 0;
}

/* A key of `config` for which `other` has another value or none, or else NULL. */
static const char *changed_key(json_t *config, const json_t *other) {
    const char *key;
    json_t *value;
    json_object_foreach (config, key, value) {
        const json_t *theirs = json_object_get(other, key) ?: json_null();
        bool same = json_is_number(value) && json_is_number(theirs)
                        ? json_number_value(value) == json_number_value(theirs)
                        : json_equal(value, theirs);
        if (!same && !is_incidental(key))
            return key;
    }
    return NULL;
}

static bool match(const json_t *earlier, const json_t *now, const char *model, Error *error) {
    /* The first checkpoints had only "base". */
    const json_t *frozen = json_object_get(earlier, "frozen");
    json_t *before = json_object_get(earlier, "config"), *config = json_object_get(now, "config");
    if (!json_equal(json_object_get(earlier, "base"), json_object_get(now, "base")) ||
        (frozen && !json_equal(frozen, json_object_get(now, "frozen"))))
        return error_set(error, STATUS_INVALID,
                         "it is of another model: it was trained on other weights than %s has",
                         model);
    const char *key = before ? changed_key(before, config) ?: changed_key(config, before) : NULL;
    return !key || error_set(error, STATUS_INVALID,
                             "it was made with another \"%.80s\" than the config.json of %s has",
                             key, model);
}

bool footing_match(const json_t *earlier, const Saving *saving, Error *error) {
    if (match(earlier, saving->footing, repository_name(saving->repository), error))
        return true;
    const json_t *commit = json_object_get(earlier, "commit");
    if (!json_is_string(commit) || json_equal(commit, json_object_get(saving->footing, "commit")))
        return false;
    Error cause = *error;
    return error_set(error, STATUS_INVALID,
                     "%s; to go on, give -m the folder snapshots/%.40s of the Hugging Face cache",
                     cause.message, json_string_value(commit));
}
