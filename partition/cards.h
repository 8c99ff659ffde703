/* The figures of named cards, from configs/devices/cards.cfg. */
#pragma once

#include "kernels/backend.h"

/* An unknown name is an error that lists the known ones. */
bool cards_find(const char *name, GpuInfo *info, Error *error);
