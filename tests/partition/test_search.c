#include <math.h>

#include "base/random.h"
#include "partition/search.h"
#include "tests/support/test.h"

enum { HOSTS = 4, LAYERS = 11 };

typedef struct {
    LayerCost costs[HOSTS][LAYERS];
    PartitionHost hosts[HOSTS];
    int host_count, layer_count;
} Problem;

static int draw(uint64_t seed, int *counter, int below) {
    return (int)(random_bits(seed, (*counter)++) % below);
}

static void make_problem(Problem *problem, uint64_t seed) {
    int counter = 0, stages = 0;
    problem->host_count = 1 + draw(seed, &counter, HOSTS);
    for (int h = 0; h < problem->host_count; h++) {
        for (int layer = 0; layer < LAYERS; layer++)
            problem->costs[h][layer] =
                (LayerCost){1 + draw(seed, &counter, 20), 1 + draw(seed, &counter, 30)};
        PartitionHost *host = &problem->hosts[h];
        host->capacity_bytes = 10 + draw(seed, &counter, 80);
        host->fixed_bytes = draw(seed, &counter, 10);
        host->stages = 1 + draw(seed, &counter, 2);
        host->layers = problem->costs[h];
        stages += host->stages;
    }
    problem->layer_count = stages + draw(seed, &counter, LAYERS - stages + 1);
}

/* Bit i of `cuts` ends a host after layer i. False if the cuts do not suit the hosts. */
static bool score_cuts(const Problem *problem, unsigned cuts, PartitionScore *score) {
    *score = (PartitionScore){0};
    if (__builtin_popcount(cuts) != problem->host_count || !(cuts >> (problem->layer_count - 1)))
        return false;
    int layer = 0;
    for (const PartitionHost *host = problem->hosts; layer < problem->layer_count; host++) {
        LayerCost sum = {host->fixed_bytes, 0};
        int first = layer;
        do {
            sum.bytes += host->layers[layer].bytes;
            sum.seconds += host->layers[layer].seconds;
        } while (!(cuts >> layer++ & 1));
        if (layer - first < host->stages)
            return false;
        score->shortfall_bytes +=
            sum.bytes > host->capacity_bytes ? sum.bytes - host->capacity_bytes : 0;
        score->bottleneck_seconds = fmax(score->bottleneck_seconds, sum.seconds);
    }
    return true;
}

static PartitionScore try_every_cut(const Problem *problem) {
    PartitionScore best = {SIZE_MAX}, score;
    for (unsigned cuts = 0; cuts < 1u << problem->layer_count; cuts++)
        if (score_cuts(problem, cuts, &score) &&
            (score.shortfall_bytes < best.shortfall_bytes ||
             (score.shortfall_bytes == best.shortfall_bytes &&
              score.bottleneck_seconds < best.bottleneck_seconds)))
            best = score;
    return best;
}

START_TEST(matches_exhaustive_search) {
    int fitting = 0;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        Problem problem;
        PartitionScore claimed, actual;
        Error error;
        int ends[2 * HOSTS], stage = 0;
        make_problem(&problem, seed);
        assert_ok(partition_search(problem.hosts, problem.host_count, problem.layer_count, ends,
                                   &claimed, &error),
                  error);
        unsigned cuts = 0;
        for (int h = 0; h < problem.host_count; h++) {
            for (int s = 0; s < problem.hosts[h].stages; s++, stage++)
                ck_assert_int_gt(ends[stage], stage ? ends[stage - 1] : 0);
            cuts |= 1u << (ends[stage - 1] - 1);
        }
        PartitionScore best = try_every_cut(&problem);
        ck_assert(score_cuts(&problem, cuts, &actual));
        ck_assert_uint_eq(actual.shortfall_bytes, best.shortfall_bytes);
        ck_assert_uint_eq(claimed.shortfall_bytes, best.shortfall_bytes);
        ck_assert_double_eq(actual.bottleneck_seconds, best.bottleneck_seconds);
        ck_assert_double_eq(claimed.bottleneck_seconds, best.bottleneck_seconds);
        fitting += !best.shortfall_bytes;
    }
    ck_assert_msg(fitting > 400 && fitting < 1600, "both kinds of problem must be common");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("partition");
    tcase_add_test(test_add_case(suite, "search"), matches_exhaustive_search);
    return suite;
}
