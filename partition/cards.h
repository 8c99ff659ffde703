/* The figures of named cards, from configs/devices/cards.cfg. */
#pragma once

#include "kernels/backend.h"

/* Names match ignoring case, spaces, dashes and underscores. Rates are sustained ones. A card may
 * be older than the CUDA back end supports. An unknown name is an error that suggests another. */
bool cards_find(const char *name, GpuInfo *info, Error *error);
