/* Three passes go over the same choices. The first finds any plan that fits, the second the
 * fastest, and the third the most frugal that is nearly as fast. Each bounds the next. If the first
 * finds none, another finds how little is missing. */
#include "runtime/plan/train_plan.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/plan/cut.h"
#include "runtime/plan/given.h"
#include "runtime/plan/train_assess.h"
#include "runtime/plan/train_cut.h"

typedef enum { SEEK_CLOSEST, SEEK_ANY, SEEK_FASTEST, SEEK_FRUGAL } Goal;

typedef struct {
    const TrainPlanInput *input;
    TrainSite site;
    Prices prices;
    LineupList lineups;
    const TrainPlan *revised; /* whose lineup and cuts stay; or NULL */
    int ends[MAX_STAGES];     /* of its seats */
    Goal goal;
    double limit_seconds;
    TrainPlan best, trial;
    Lineup best_lineup;
    size_t shortfall_bytes; /* of the best; SIZE_MAX before there is one */
    Error refusal;
    Error *error;
} Search;

/* A percent of time is worth a percent of memory. */
static double footprint(const TrainPlan *plan) {
    size_t bytes = plan->host_bytes;
    for (int i = 0; i < plan->replica_count * plan->depth; i++)
        bytes += plan->stages[i].layout.total_bytes;
    return (double)bytes * plan->step_seconds;
}

static int count_stages(const Lineup *lineup) {
    return lineup->replicas * lineup->depth;
}

static bool improves(const Search *search, const Lineup *lineup) {
    const TrainPlan *trial = &search->trial, *best = &search->best;
    return trial->step_seconds <= search->limit_seconds &&
           (search->goal != SEEK_FRUGAL ||
            count_stages(lineup) < count_stages(&search->best_lineup) ||
            footprint(trial) < footprint(best));
}

/* To be frugal is to leave out stages, or to take less memory on the same ones. */
static bool is_rival(const Search *search, const Lineup *lineup) {
    return search->goal != SEEK_FRUGAL ||
           count_stages(lineup) < count_stages(&search->best_lineup) ||
           !memcmp(lineup, &search->best_lineup, sizeof *lineup);
}

static bool try_cut(Search *search, const Lineup *lineup, Freedom freedom) {
    CutRules rules = {freedom, search->limit_seconds,
                      search->goal == SEEK_CLOSEST ? search->shortfall_bytes - 1 : 0,
                      search->revised ? search->ends : NULL};
    TrainCut cut;
    Error refusal;
    if (!is_rival(search, lineup))
        return true;
    if (!train_cut(&search->prices, lineup, &rules, &cut, search->error))
        return false;
    if (!cut.found)
        return true;
    size_t shortfall_bytes =
        train_assess(&search->prices, lineup, cut.shares, &search->trial, &refusal);
    if (shortfall_bytes && shortfall_bytes < search->shortfall_bytes) {
        search->shortfall_bytes = shortfall_bytes;
        search->refusal = refusal;
    } else if (!shortfall_bytes && improves(search, lineup)) {
        search->shortfall_bytes = 0;
        search->best = search->trial;
        search->best_lineup = *lineup;
        if (search->goal != SEEK_FRUGAL)
            search->limit_seconds = search->best.step_seconds * (1 - 1e-6);
    }
    return true;
}

static bool is_done(const Search *search) {
    return search->goal <= SEEK_ANY && !search->shortfall_bytes;
}

static bool try_limits(Search *search, int replicas, const TrainLimits *limits) {
    const TrainPlanInput *input = search->input;
    Freedom freedom = {KEEP_ALL, KEEP_INPUT, input->optimizer_home != OPTIMIZER_ON_HOST,
                       input->optimizer_home != OPTIMIZER_ON_DEVICE};
    if (input->recompute)
        freedom.least_keep = freedom.most_keep = (Keep)(input->recompute - RECOMPUTE_NONE);
    Keep last = search->goal == SEEK_FRUGAL ? freedom.most_keep : freedom.least_keep;
    prices_set(&search->site, replicas, limits, &search->prices);
    for (; freedom.least_keep <= last; freedom.least_keep++)
        for (size_t i = 0; i < search->lineups.count && !is_done(search); i++)
            if (!try_cut(search, &search->lineups.lineups[i], freedom))
                return false;
    return true;
}

static bool grows(const TrainLimits *limits, const TrainLimits *before) {
    return limits->rows[SIDE_SOURCE] > before->rows[SIDE_SOURCE] ||
           limits->rows[SIDE_TARGET] > before->rows[SIDE_TARGET];
}

static bool try_lineups(Search *search, int replicas) {
    TrainLimits choices[MAX_LIMIT_CHOICES];
    int count = search->lineups.count ? train_limits_list(search->input, replicas, choices) : 0;
    for (int i = search->goal <= SEEK_ANY && count ? count - 1 : 0; i < count; i++)
        if (!(search->revised && grows(&choices[i], &search->revised->limits)) &&
            !try_limits(search, replicas, &choices[i]))
            return false;
    return true;
}

/* Many replicas are likely to be fast, and one to fit. */
static bool try_sites(Search *search) {
    const TrainPlanInput *input = search->input;
    SiteRange sites = site_range(input->machine, input->stages);
    for (int cpus = sites.fewest; cpus <= sites.most; cpus++) {
        train_site_set(input, cpus, &search->site);
        int places = site_count_places(&search->site.site);
        int fewest = MAX(input->replicas, 1), most = input->replicas;
        if (!most)
            most = MIN(MAX(places / MAX(input->stages, 1), 1), input->load.batch_examples);
        for (int i = 0; i <= most - fewest && !is_done(search); i++) {
            int replicas = search->goal <= SEEK_ANY ? fewest + i : most - i;
            /* With stages to fill, a smaller site would only crowd them. */
            if (cpus < sites.most && places < replicas * input->stages)
                continue;
            if (!lineup_list(&search->site.site, replicas, &search->lineups, search->error) ||
                !try_lineups(search, replicas))
                return false;
        }
    }
    return true;
}

static bool run_pass(Search *search, Goal goal) {
    search->goal = goal;
    return search->revised ? try_lineups(search, search->revised->replica_count)
                           : try_sites(search);
}

static bool refuse(const Search *search) {
    if (search->shortfall_bytes == SIZE_MAX)
        return error_set(search->error, STATUS_INVALID,
                         "%d replicas need that many devices of one kind, or CPU places with a "
                         "thread each, and at most %d stages in all",
                         search->input->replicas, MAX_STAGES);
    *search->error = search->refusal;
    return false;
}

static bool find_any(Search *search) {
    search->shortfall_bytes = SIZE_MAX;
    search->limit_seconds = INFINITY;
    return run_pass(search, SEEK_ANY);
}

static bool find_best(Search *search, TrainPlan *plan) {
    if (!find_any(search) || (search->shortfall_bytes && !run_pass(search, SEEK_CLOSEST)))
        return false;
    if (search->shortfall_bytes)
        return refuse(search);
    if (!run_pass(search, SEEK_FASTEST))
        return false;
    search->limit_seconds = search->best.step_seconds * WORTHWHILE_SPEEDUP;
    if (!run_pass(search, SEEK_FRUGAL))
        return false;
    *plan = search->best;
    return true;
}

static bool check_input(const TrainPlanInput *input, Error *error) {
    const Machine *machine = input->machine;
    if (!given_check_stages(input->stages, input->trainee->program, error))
        return false;
    if (given_has_layers(machine))
        return error_set(error, STATUS_INVALID,
                         "devices cannot be given layers for training, which makes its own cuts; "
                         "name them with --devices");
    for (int p = 0; p < machine->place_count; p++)
        if (machine->places[p].dtype == DTYPE_INT8 && !input->trainee->method.adapter_rank)
            return error_set(error, STATUS_INVALID,
                             "int8 weights cannot be trained, only adapters over them: add --lora "
                             "RANK, or choose another --dtype");
    return true;
}

/* Without a plan to fill, it only finds whether one fits. */
static bool make(const TrainPlanInput *input, TrainPlan *plan, Error *error) {
    AUTO_FREE Search *search = memory_alloc(1, sizeof *search, error);
    if (!search || !check_input(input, error))
        return false;
    search->input = input;
    search->error = error;
    bool ok = plan ? find_best(search, plan) : find_any(search) && !search->shortfall_bytes;
    free(search->lineups.lineups);
    return ok;
}

bool train_plan_make(const TrainPlanInput *input, TrainPlan *plan, Error *error) {
    return make(input, plan, error);
}

bool train_plan_exists(const TrainPlanInput *input) {
    return make(input, NULL, &(Error){0});
}

static Lineup lineup_of(const TrainPlan *plan, int ends[static MAX_STAGES]) {
    Lineup lineup = {plan->replica_count, .depth = plan->depth};
    int count = 0;
    for (int i = 0; i < plan->replica_count * plan->depth; i++) {
        if (!i || plan->stages[i].place != plan->stages[i - 1].place)
            lineup.places[count++] = plan->stages[i].place;
        ends[count - 1] = plan->stages[i].share.layers.end;
    }
    lineup.seats = count / lineup.replicas;
    return lineup;
}

bool train_plan_revise(const TrainPlanInput *input, TrainPlan *plan, Error *error) {
    AUTO_FREE Search *search = memory_alloc(1, sizeof *search, error);
    bool is_short;
    if (!search || !train_site_measure(input, plan, &search->site, &is_short, error))
        return false;
    Lineup lineup = lineup_of(plan, search->ends);
    search->input = input;
    search->error = error;
    search->revised = plan;
    search->lineups = (LineupList){&lineup, 1, 1};
    return !is_short || find_best(search, plan);
}
