/* A model as Transformers holds it: the modules that make up each layer. */
#pragma once

#include <jansson.h>

#include "runtime/model/program.h"

/* An object from each module's name to the layer that it goes with. Together they cover every
 * parameter and buffer, and all token tables go with the head. NULL if out of memory. */
json_t *modules_by_layer(const Program *program);

/* Fills counts[layer_count] with the numbers that those modules store. */
void modules_count_values(const Program *program, size_t *counts);
