#include "kernels/cuda/choices.h"

#include <stdio.h>
#include <string.h>

#include "base/cache.h"
#include "base/memory.h"

enum { LIFETIME_S = 30 * 24 * 3600 };

static const char *const way_names[WAY_COUNT] = {"few-rows", "tiles-32", "tiles-64", "tiles-128",
                                                 "library"};

struct Choices {
    char *path;
    json_t *saved;   /* the file as last seen: the names of ways, by shape */
    json_t *settled; /* their numbers. The code of these has been loaded */
    LinearWay named;
    bool simulated;
    size_t cursor;
};

typedef struct {
    char text[128];
} Key;

static LinearWay way_named(const char *name) {
    LinearWay way = 0;
    while (way < WAY_COUNT && !(name && strcmp(name, way_names[way]) == 0))
        way++;
    return way;
}

/* Rows are rounded up to a power of two, and from ROW_ALIGN to a multiple of that. */
static Key key_of(const LinearOp *op) {
    int rows = 1;
    while (rows < op->rows && rows < ROW_ALIGN)
        rows *= 2;
    Key key;
    snprintf(key.text, sizeof key.text,
             "%s rows %zu inputs %d%s%s outputs %d%s%s%s%s%s activation %d",
             dtype_name(op->weight.dtype), size_round_up(op->rows, rows), op->weight.inputs,
             op->input_is_f32 ? " f32" : "",
             !op->norm.gain  ? ""
             : op->norm.bias ? " norm"
                             : " rms",
             op->weight.outputs, op->output_is_f32 ? " f32" : "", op->bias ? " bias" : "",
             op->residual ? " residual" : "", op->gated ? " gated" : "",
             op->rope.positions ? " rope" : "", op->activation);
    return key;
}

Choices *choices_create(const char *file_name, bool simulated, Error *error) {
    const char *name = getenv("LAYERSPAN_CUDA_LINEAR");
    if (name && name[0] && way_named(name) == WAY_COUNT) {
        error_format(error, STATUS_INVALID,
                     "LAYERSPAN_CUDA_LINEAR is '%s', but must be few-rows, tiles-32, tiles-64, "
                     "tiles-128 or library",
                     name);
        return NULL;
    }
    Choices *choices = memory_alloc(1, sizeof *choices, error);
    if (!choices)
        return NULL;
    *choices =
        (Choices){.path = cache_path(file_name), .named = way_named(name), .simulated = simulated};
    return choices;
}

void choices_destroy(Choices *choices) {
    if (!choices)
        return;
    json_decref(choices->saved);
    json_decref(choices->settled);
    free(choices->path);
    free(choices);
}

static void read_file(Choices *choices) {
    json_decref(choices->saved);
    choices->saved = cache_recall(choices->path, LIFETIME_S);
}

/* Another card of the same kind may be filling the file too, so it is read afresh. */
static LinearWay recall(Choices *choices, const Key *key) {
    if (!json_object_get(choices->saved, key->text))
        read_file(choices);
    return way_named(json_string_value(json_object_get(choices->saved, key->text)));
}

/* Makes the object if there is none. Takes the value's reference. */
static bool put(json_t **object, const Key *key, json_t *value) {
    if (!*object)
        *object = json_object();
    return json_object_set_new(*object, key->text, value) == 0;
}

static bool hold_contest(Choices *choices, const Contest *contest, const Key *key,
                         LinearWay *winner, Error *error) {
    double seconds[WAY_COUNT];
    if (!contest_run(contest, &choices->cursor, seconds, error))
        return error_wrap(error, "timing %s", key->text);
    *winner = 0;
    for (LinearWay way = 0; way < WAY_COUNT; way++) {
        if (choices->simulated && isfinite(seconds[way]))
            seconds[way] = way != choices->named;
        if (seconds[way] < seconds[*winner])
            *winner = way;
    }
    read_file(choices);
    if (put(&choices->saved, key, json_string(way_names[*winner])))
        cache_remember(choices->path, choices->saved, LIFETIME_S);
    return true;
}

bool choices_settle(Choices *choices, const Contest *contest, Error *error) {
    int entries = 0;
    for (LinearWay way = 0; way < WAY_COUNT; way++)
        entries += contest->entered[way];
    if (entries < 2 || choices->simulated != (choices->named < WAY_COUNT))
        return true;
    Key key = key_of(contest->op);
    if (json_object_get(choices->settled, key.text))
        return true;
    LinearWay way = recall(choices, &key);
    if ((way == WAY_COUNT || !contest->entered[way]) &&
        !hold_contest(choices, contest, &key, &way, error))
        return false;
    return put(&choices->settled, &key, json_integer(way)) || memory_exhausted(error);
}

LinearWay choices_find(const Choices *choices, const LinearOp *op) {
    Key key = key_of(op);
    const json_t *way = json_object_get(choices->settled, key.text);
    return way ? (LinearWay)json_integer_value(way) : choices->named;
}
