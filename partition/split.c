/* Two chains that share the hosts' memory. Whether a pair of time limits can be met is a greedy
 * dynamic program; the best pair is found by walking the staircase of pairs that can. */
#include <math.h>

#include "base/memory.h"
#include "partition/search.h"

enum { UNREACHED = -1 };

/* The furthest that the second chain gets with a given end of the first: further is never worse. */
typedef struct {
    int second_end;
    int first_start; /* of the last host */
} Reach;

typedef struct {
    double seconds[2];
} Pair;

typedef struct {
    const PartitionHost *hosts;
    int host_count, border, layer_count;
    LayerCost *sums; /* [host][layer_count + 1] of the layers before each */
    Reach *reaches;  /* [host_count + 1][border + 1] */
} Search;

static LayerCost run_cost(const Search *search, int host, int first, int end) {
    const LayerCost *sums = search->sums + (size_t)host * (search->layer_count + 1);
    return (LayerCost){sums[end].bytes - sums[first].bytes,
                       sums[end].seconds - sums[first].seconds};
}

static Reach *reaches_before(const Search *search, int host) {
    return search->reaches + (size_t)host * (search->border + 1);
}

static void extend(const Search *search, int host, int first_start, Pair limit) {
    const PartitionHost *own = &search->hosts[host];
    size_t room =
        own->capacity_bytes > own->fixed_bytes ? own->capacity_bytes - own->fixed_bytes : 0;
    int start = reaches_before(search, host)[first_start].second_end, end = start;
    while (end < search->layer_count &&
           run_cost(search, host, start, end + 1).seconds <= limit.seconds[1])
        end++;
    Reach *after = reaches_before(search, host + 1);
    for (int first_end = first_start; first_end <= search->border; first_end++) {
        LayerCost first = run_cost(search, host, first_start, first_end);
        if (first.seconds > limit.seconds[0] || first.bytes > room)
            return;
        while (first.bytes + run_cost(search, host, start, end).bytes > room)
            end--;
        if (end > after[first_end].second_end)
            after[first_end] = (Reach){end, first_start};
    }
}

/* On success, *reached has the bottlenecks of the cuts found, and `ends` the cuts unless NULL. */
static bool meets(const Search *search, Pair limit, Pair *reached, int (*ends)[2]) {
    for (int i = 0; i < (search->host_count + 1) * (search->border + 1); i++)
        search->reaches[i].second_end = i ? UNREACHED : search->border;
    for (int host = 0; host < search->host_count; host++) {
        /* A start is pointless if a later one has got as far in the second chain. */
        const Reach *before = reaches_before(search, host);
        for (int start = search->border, furthest = UNREACHED; start >= 0; start--) {
            if (before[start].second_end > furthest) {
                furthest = before[start].second_end;
                extend(search, host, start, limit);
            }
        }
    }
    int first_end = search->border;
    if (reaches_before(search, search->host_count)[first_end].second_end < search->layer_count)
        return false;
    *reached = (Pair){0};
    for (int host = search->host_count - 1; host >= 0; host--) {
        Reach reach = reaches_before(search, host + 1)[first_end];
        int starts[2] = {reach.first_start,
                         reaches_before(search, host)[reach.first_start].second_end};
        int stops[2] = {first_end, reach.second_end};
        for (int chain = 0; chain < 2; chain++) {
            reached->seconds[chain] =
                fmax(reached->seconds[chain],
                     run_cost(search, host, starts[chain], stops[chain]).seconds);
            if (ends)
                ends[host][chain] = stops[chain];
        }
        first_end = reach.first_start;
    }
    return true;
}

/* Lowers one chain's limit as far as it goes. `limit` can be met, and *reached meets it. */
static void tighten(const Search *search, int chain, Pair limit, Pair *reached) {
    for (double impossible = 0;;) {
        limit.seconds[chain] = nextafter(reached->seconds[chain], -1);
        if (limit.seconds[chain] < 0 || !meets(search, limit, reached, NULL))
            return;
        limit.seconds[chain] = (impossible + reached->seconds[chain]) / 2;
        if (!meets(search, limit, reached, NULL))
            impossible = limit.seconds[chain];
    }
}

static Pair best_pair(const Search *search, double *seconds) {
    Pair limit = {{*seconds, *seconds}}, reached, best = {{INFINITY, INFINITY}};
    if (!meets(search, limit, &reached, NULL))
        return best;
    tighten(search, 0, limit, &reached);
    double least_first = reached.seconds[0];
    while ((limit.seconds[1] = *seconds - least_first) >= 0 && limit.seconds[0] >= least_first &&
           meets(search, limit, &reached, NULL)) {
        tighten(search, 1, limit, &reached);
        limit.seconds[1] = reached.seconds[1];
        tighten(search, 0, limit, &reached);
        if (reached.seconds[0] + reached.seconds[1] < *seconds) {
            best = reached;
            *seconds = reached.seconds[0] + reached.seconds[1];
        }
        /* The second chain only gets slower from here on. */
        limit.seconds[0] = fmin(nextafter(reached.seconds[0], -1), *seconds - reached.seconds[1]);
    }
    return best;
}

bool partition_split(const PartitionHost *hosts, int host_count, int border, int layer_count,
                     double limit_seconds, int (*ends)[2], double *seconds, Error *error) {
    AUTO_FREE LayerCost *sums = memory_alloc(host_count, (layer_count + 1) * sizeof *sums, error);
    AUTO_FREE Reach *reaches = memory_alloc(host_count + 1, (border + 1) * sizeof *reaches, error);
    if (!sums || !reaches)
        return false;
    for (int host = 0; host < host_count; host++) {
        LayerCost *sum = sums + (size_t)host * (layer_count + 1);
        for (int layer = 0; layer < layer_count; layer++)
            sum[layer + 1] = (LayerCost){sum[layer].bytes + hosts[host].layers[layer].bytes,
                                         sum[layer].seconds + hosts[host].layers[layer].seconds};
    }
    Search search = {hosts, host_count, border, layer_count, sums, reaches};
    *seconds = limit_seconds;
    Pair best = best_pair(&search, seconds), reached;
    if (isinf(best.seconds[0]) || !meets(&search, best, &reached, ends))
        *seconds = INFINITY;
    return true;
}
