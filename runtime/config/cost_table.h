/* The file of --costs: the layers of a model that layerspan does not run, in order. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { MAX_TABLE_LAYERS = 2048, LAYER_NAME_BYTES = 256 };

typedef struct {
    char name[LAYER_NAME_BYTES]; /* printable UTF-8, unlike any other layer's */
    size_t bytes, item_bytes;
    double time; /* relative */
} TableLayer;

typedef struct {
    TableLayer *layers; /* the owner frees it, even if reading fails */
    int count;
} CostTable;

bool cost_table_read(const char *path, CostTable *table, Error *error);
