/* Each search against brute force, on seeded random problems. Costs are whole numbers, so sums are
 * exact. */
#include <math.h>

#include "base/random.h"
#include "partition/search.h"
#include "tests/support/test.h"

enum { HOSTS = 4, LAYERS = 10, PROBLEMS = 3000 };

typedef struct {
    LayerCost costs[HOSTS][LAYERS];
    PartitionHost hosts[HOSTS];
    double links[HOSTS * HOSTS];
    int host_count, layer_count, border;
} Problem;

static int draw(uint64_t seed, int *counter, int below) {
    return (int)(random_bits(seed, (*counter)++) % below);
}

static void make_problem(Problem *problem, uint64_t seed, int most_stages) {
    int counter = 0, stages = 0;
    problem->host_count = 1 + draw(seed, &counter, HOSTS);
    for (int h = 0; h < problem->host_count; h++) {
        for (int layer = 0; layer < LAYERS; layer++)
            problem->costs[h][layer] =
                (LayerCost){1 + draw(seed, &counter, 20), 1 + draw(seed, &counter, 30)};
        PartitionHost *host = &problem->hosts[h];
        host->capacity_bytes = 5 + draw(seed, &counter, 70);
        host->fixed_bytes = draw(seed, &counter, 10);
        host->stages = 1 + draw(seed, &counter, most_stages);
        host->layers = problem->costs[h];
        stages += host->stages;
    }
    for (int i = 0; i < HOSTS * HOSTS; i++)
        problem->links[i] = draw(seed, &counter, 80);
    problem->layer_count = stages + draw(seed, &counter, LAYERS - stages + 1);
    problem->border = draw(seed, &counter, problem->layer_count);
}

static LayerCost run_cost(const PartitionHost *host, int first, int end) {
    LayerCost sum = {0};
    for (int layer = first; layer < end; layer++) {
        sum.bytes += host->layers[layer].bytes;
        sum.seconds += host->layers[layer].seconds;
    }
    return sum;
}

static void assert_both_kinds(int fitting) {
    ck_assert_msg(fitting > PROBLEMS / 5 && fitting < PROBLEMS * 4 / 5, "%d problems fit", fitting);
}

/* With `ends`, scores just those cuts. */
static PartitionScore best_chain(const Problem *problem, PartitionGoal goal, int h, int first,
                                 const int *ends) {
    PartitionScore best = {SIZE_MAX / 2};
    if (h == problem->host_count || h == HOSTS)
        return first == problem->layer_count ? (PartitionScore){0} : best;
    const PartitionHost *host = &problem->hosts[h];
    for (int end = first + host->stages; end <= problem->layer_count; end++) {
        if (ends && end != ends[host->stages - 1])
            continue;
        LayerCost run = run_cost(host, first, end);
        PartitionScore score =
            best_chain(problem, goal, h + 1, end, ends ? ends + host->stages : NULL);
        size_t bytes = run.bytes + host->fixed_bytes;
        score.shortfall_bytes += bytes > host->capacity_bytes ? bytes - host->capacity_bytes : 0;
        score.seconds =
            goal == PARTITION_SUM ? score.seconds + run.seconds : fmax(score.seconds, run.seconds);
        if (score.shortfall_bytes < best.shortfall_bytes ||
            (score.shortfall_bytes == best.shortfall_bytes && score.seconds < best.seconds))
            best = score;
    }
    return best;
}

START_TEST(one_chain_in_a_given_order) {
    int fitting = 0;
    for (uint64_t seed = 0; seed < PROBLEMS; seed++) {
        Problem problem;
        PartitionScore claimed;
        Error error;
        int ends[2 * HOSTS] = {0};
        make_problem(&problem, seed, 2);
        assert_ok(partition_search(problem.hosts, problem.host_count, problem.layer_count, _i, ends,
                                   &claimed, &error),
                  error);
        for (int s = 0; s == 0 || ends[s - 1] < problem.layer_count; s++)
            ck_assert_int_gt(ends[s], s ? ends[s - 1] : 0);
        PartitionScore best = best_chain(&problem, _i, 0, 0, NULL);
        PartitionScore actual = best_chain(&problem, _i, 0, 0, ends);
        ck_assert(claimed.shortfall_bytes == best.shortfall_bytes &&
                  claimed.seconds == best.seconds);
        ck_assert(actual.shortfall_bytes == best.shortfall_bytes && actual.seconds == best.seconds);
        fitting += !best.shortfall_bytes;
    }
    assert_both_kinds(fitting);
}
END_TEST

/* With `order`, takes the hosts from it. */
static double best_order(const Problem *problem, unsigned used, int last, int first, int hosts_left,
                         const int *order) {
    double best = first == problem->layer_count ? 0 : INFINITY;
    for (int h = 0; hosts_left && h < problem->host_count; h++) {
        const PartitionHost *host = &problem->hosts[h];
        double link = used ? problem->links[last * problem->host_count + h] : 0;
        for (int end = first + 1; end <= problem->layer_count; end++) {
            LayerCost run = run_cost(host, first, end);
            if (used >> h & 1 || (order && *order != h) ||
                run.bytes + host->fixed_bytes > host->capacity_bytes)
                break;
            double rest = best_order(problem, used | 1u << h, h, end, hosts_left - 1,
                                     order ? order + 1 : NULL);
            best = fmin(best, fmax(rest, fmax(link, run.seconds)));
        }
    }
    return best;
}

START_TEST(any_hosts_in_any_order) {
    int fitting = 0;
    for (uint64_t seed = 0; seed < PROBLEMS; seed++) {
        Problem problem;
        PartitionOrder order;
        Error error;
        make_problem(&problem, seed, 1);
        int most = seed % 4 ? problem.host_count : 2;
        assert_ok(partition_order(problem.hosts, problem.host_count, problem.layer_count,
                                  problem.links, most, INFINITY, &order, &error),
                  error);
        double best = best_order(&problem, 0, 0, 0, most, NULL);
        ck_assert(order.seconds == best);
        ck_assert(best_order(&problem, 0, 0, 0, order.count, order.hosts) == best);
        ck_assert(!order.count || best_order(&problem, 0, 0, 0, order.count - 1, NULL) > best);
        fitting += order.count > 0;
    }
    assert_both_kinds(fitting);
}
END_TEST

typedef struct {
    int firsts[2];
    double slowest[2];
} Progress;

/* With `ends`, scores just those cuts. */
static double best_split(const Problem *problem, int h, Progress at, int (*ends)[2]) {
    if (h == problem->host_count || h == HOSTS)
        return at.firsts[0] == problem->border && at.firsts[1] == problem->layer_count
                   ? at.slowest[0] + at.slowest[1]
                   : INFINITY;
    const PartitionHost *host = &problem->hosts[h];
    double best = INFINITY;
    for (int a = at.firsts[0]; a <= problem->border; a++) {
        for (int b = at.firsts[1]; b <= problem->layer_count; b++) {
            LayerCost first = run_cost(host, at.firsts[0], a),
                      second = run_cost(host, at.firsts[1], b);
            size_t bytes = first.bytes + second.bytes;
            if ((bytes && bytes + host->fixed_bytes > host->capacity_bytes) ||
                (ends && (ends[h][0] != a || ends[h][1] != b)))
                continue;
            Progress next = {
                {a, b}, {fmax(at.slowest[0], first.seconds), fmax(at.slowest[1], second.seconds)}};
            best = fmin(best, best_split(problem, h + 1, next, ends));
        }
    }
    return best;
}

START_TEST(two_chains_cut_separately) {
    int fitting = 0;
    for (uint64_t seed = 0; seed < PROBLEMS; seed++) {
        Problem problem;
        Error error;
        int ends[HOSTS][2];
        double seconds;
        make_problem(&problem, seed, 1);
        assert_ok(partition_split(problem.hosts, problem.host_count, problem.border,
                                  problem.layer_count, INFINITY, ends, &seconds, &error),
                  error);
        Progress start = {{0, problem.border}};
        ck_assert(seconds == best_split(&problem, 0, start, NULL));
        ck_assert(isinf(seconds) || seconds == best_split(&problem, 0, start, ends));
        fitting += !isinf(seconds);
    }
    assert_both_kinds(fitting);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("partition");
    TCase *tests = test_add_case(suite, "search");
    tcase_add_loop_test(tests, one_chain_in_a_given_order, PARTITION_BOTTLENECK, PARTITION_SUM + 1);
    tcase_add_test(tests, any_hosts_in_any_order);
    tcase_add_test(tests, two_chains_cut_separately);
    return suite;
}
