#include "partition/search.h"

#include <assert.h>

#include "base/memory.h"

/* The best way to give a prefix of the layers to a prefix of the hosts. */
typedef struct {
    bool reachable;
    PartitionScore score;
    int start; /* of the last host's layers */
} Prefix;

static bool is_better(PartitionScore a, PartitionScore b) {
    if (a.shortfall_bytes != b.shortfall_bytes)
        return a.shortfall_bytes < b.shortfall_bytes;
    return a.seconds < b.seconds;
}

static Prefix extend(const Prefix *before, const PartitionHost *host, int end, PartitionGoal goal) {
    Prefix best = {0};
    LayerCost run = {host->fixed_bytes, 0};
    for (int start = end - 1; start >= 0; start--) {
        run.bytes += host->layers[start].bytes;
        run.seconds += host->layers[start].seconds;
        if (end - start < host->stages || !before[start].reachable)
            continue;
        PartitionScore score = before[start].score;
        if (run.bytes > host->capacity_bytes)
            score.shortfall_bytes += run.bytes - host->capacity_bytes;
        if (goal == PARTITION_SUM)
            score.seconds += run.seconds;
        else if (run.seconds > score.seconds)
            score.seconds = run.seconds;
        if (!best.reachable || is_better(score, best.score))
            best = (Prefix){true, score, start};
    }
    return best;
}

bool partition_search(const PartitionHost *hosts, int host_count, int layer_count,
                      PartitionGoal goal, int *stage_ends, PartitionScore *score, Error *error) {
    size_t stride = (size_t)layer_count + 1;
    AUTO_FREE Prefix *table = memory_alloc((host_count + 1) * stride, sizeof *table, error);
    if (!table)
        return false;
    int stage = 0;
    table[0].reachable = true;
    for (int h = 0; h < host_count; h++) {
        stage += hosts[h].stages;
        for (int end = 1; end <= layer_count; end++)
            table[(h + 1) * stride + end] = extend(&table[h * stride], &hosts[h], end, goal);
    }
    assert(table[host_count * stride + layer_count].reachable);
    *score = table[host_count * stride + layer_count].score;

    /* Stages of one host take turns, so where they are cut changes neither time nor memory. */
    for (int h = host_count - 1, end = layer_count; h >= 0; h--) {
        int start = table[(h + 1) * stride + end].start;
        for (int s = hosts[h].stages; s > 0; s--)
            stage_ends[--stage] = start + (end - start) * s / hosts[h].stages;
        end = start;
    }
    return true;
}
