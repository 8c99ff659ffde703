/* The figures of `bench`, as a table or as JSON. */
#pragma once

#include "runtime/cli/bench_round.h"
#include "runtime/cli/output.h"

typedef struct {
    double load_seconds;
    Round *rounds;
    size_t round_count;
} BenchResult;

/* Speed is the best round's, and memory the last one's. Returns an exit status. */
int bench_report(const BenchResult *result, FILE *stream, bool json);
