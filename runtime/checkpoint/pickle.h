/* Reads Python's pickle protocol 2 as plain data. Imports and calls become values that describe
 * them, so nothing in a file is ever run. Values may be shared and may form cycles. */
#pragma once

#include "runtime/checkpoint/weight_file.h"

typedef enum {
    PICKLE_IGNORED, /* None, a float, a set or a huge integer */
    PICKLE_INTEGER, /* also a bool */
    PICKLE_STRING,
    PICKLE_GLOBAL, /* text is "module.name" */
    PICKLE_TUPLE,
    PICKLE_LIST,
    PICKLE_DICT,       /* also an OrderedDict; items are key, value, key, value... */
    PICKLE_CALL,       /* items are a global and a tuple of arguments */
    PICKLE_PERSISTENT, /* the one item is the id of an object stored outside the pickle */
} PickleKind;

typedef struct PickleValue PickleValue;

typedef struct {
    PickleValue **at;
    size_t count, capacity;
} PickleItems;

struct PickleValue {
    PickleKind kind;
    int64_t integer;
    char *text;
    PickleItems items;
};

typedef struct {
    const PickleValue *root;
    uint64_t end_bytes; /* where in the file the pickle stopped */
    PickleItems owned;
} Pickle;

/* Reads the pickle that starts at `offset_bytes`, and refuses any global that `allows` does not.
 * Needs pickle_free() even on failure. */
bool pickle_read(Pickle *pickle, const WeightFile *file, uint64_t offset_bytes,
                 bool (*allows)(const char *global), Error *error);
void pickle_free(Pickle *pickle);

/* NULL unless `parent` has an item of that kind there. `parent` may be NULL. */
const PickleValue *pickle_item(const PickleValue *parent, size_t index, PickleKind kind);
