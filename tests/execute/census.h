/* Reads an idle arena on a simulated GPU, whose bytes are all 0xff until something writes them. */
#pragma once

#include "runtime/execute/arena.h"

typedef struct {
    double touched, cache_touched; /* shares of the whole arena, and of its cache */
    int broken_guards;             /* stretches between regions that have been written */
    char unused[1024]; /* the untouched bytes of each kind of region, for a failure's message */
} Census;

Census census_take(const Arena *arena);

/* Makes every region but the weights untouched again. The guards stay as they are. */
void census_erase_warm_up(const Arena *arena);
