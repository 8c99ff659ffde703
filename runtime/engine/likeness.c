#include "runtime/engine/likeness.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/random.h"
#include "runtime/ranks/ranks.h"

enum { SAMPLED_ROWS = 3 };

static uint64_t digest_bytes(uint64_t digest, const void *data, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof digest) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, bytes - at < sizeof word ? bytes - at : sizeof word);
        digest = random_bits(digest, word);
    }
    return digest;
}

static uint64_t digest_text(const char *text) {
    return text ? digest_bytes(1, text, strlen(text) + 1) : 0;
}

/* `digests` is [ranks][count], with this rank's filled. *index is the first that differs. */
static bool find_difference(uint64_t *digests, int count, int *rank, int *index, Error *error) {
    *rank = LEADER;
    if (!ranks_gather(digests, count * sizeof *digests, error))
        return false;
    for (int i = count; ranks_own() == LEADER && i < ranks_count() * count; i++) {
        if (digests[i] != digests[i % count]) {
            *rank = i / count;
            *index = i % count;
            break;
        }
    }
    return true;
}

static bool refuse(int rank, const char *what, const char *name, Error *error) {
    return rank == LEADER ||
           error_set(error, STATUS_INVALID, "%s differs from %s in %s%s; all ranks need the same",
                     ranks_name(rank), ranks_name(LEADER), what, name);
}

static uint64_t digest_option(const Options *options, OptionId id) {
    ValueKind kind = option_table[id].kind;
    if (id == OPTION_CONFIG || id == OPTION_MODEL || !options->texts[id])
        return 0;
    return kind == VALUE_TEXT || kind == VALUE_DEVICES
               ? digest_text(options->texts[id])
               : digest_bytes(1, &options->numbers[id], sizeof(double));
}

bool likeness_of_options(const char *command, const Options *options, Error *error) {
    enum { COMMAND, FIRST_OPTION, COUNT = FIRST_OPTION + OPTION_COUNT };
    AUTO_FREE uint64_t *digests = memory_alloc(ranks_count(), COUNT * sizeof *digests, error);
    if (!digests)
        return false;
    uint64_t *own = digests + ranks_own() * COUNT;
    own[COMMAND] = digest_text(command);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        own[FIRST_OPTION + id] = digest_option(options, id);
    int rank, index = COMMAND;
    return find_difference(digests, COUNT, &rank, &index, error) &&
           (index == COMMAND ? refuse(rank, "its command", "", error)
                             : refuse(rank, "its flags or config file, at --",
                                      option_table[index - FIRST_OPTION].name, error));
}

bool likeness_of_configs(const json_t *config, Error *error) {
    if (ranks_count() == 1)
        return true;
    AUTO_FREE char *text = json_write_text(config, JSON_COMPACT | JSON_SORT_KEYS, error);
    if (!text)
        return false;
    uint64_t digests[MAX_RANKS] = {0};
    int rank, index;
    digests[ranks_own()] = digest_text(text);
    return find_difference(digests, 1, &rank, &index, error) &&
           refuse(rank, "its model's config.json", "", error);
}

static bool digest_weight(const Program *program, const WeightSource *weights, int index,
                          uint64_t *digest, Error *error) {
    const Weight *weight = &program->weights[index];
    bool whole = weight->kind != WEIGHT_MATRIX;
    int rows = whole ? weight->padded_outputs : 1;
    AUTO_FREE float *values = memory_alloc(rows, weight->inputs * sizeof *values, error);
    for (int sample = 0; values && sample < (whole ? 1 : SAMPLED_ROWS); sample++) {
        int first = (weight->outputs - 1) * sample / (SAMPLED_ROWS - 1);
        if (!weight_source_read(weights, index, first, rows, values, error))
            return false;
        *digest = digest_bytes(*digest, values, (size_t)rows * weight->inputs * sizeof *values);
    }
    return values;
}

bool likeness_of_weights(const Program *program, const WeightSource *weights, Error *error) {
    if (ranks_count() == 1)
        return true;
    int count = (int)program->weight_count, rank, index = 0;
    AUTO_FREE uint64_t *digests = memory_alloc(ranks_count(), count * sizeof *digests, error);
    if (!digests)
        return false;
    /* Frequencies are computed, and libm may round them otherwise. */
    for (int w = 0; w < count; w++)
        if (program->weights[w].kind != WEIGHT_FREQUENCIES &&
            !digest_weight(program, weights, w, &digests[ranks_own() * count + w], error))
            return false;
    return find_difference(digests, count, &rank, &index, error) &&
           refuse(rank, "its model's weights, at ", program->weights[index].parts[0].name, error);
}
