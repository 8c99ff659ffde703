#include "runtime/plan/plan.h"

#include <sys/param.h>

#include "base/memory.h"
#include "runtime/plan/assess.h"
#include "runtime/plan/budget.h"
#include "runtime/plan/given.h"
#include "runtime/plan/verdict.h"
#include "runtime/ranks/ranks.h"

static void sum_up(const PlanInput *input, Plan *plan) {
    bool any_gpu = false, any_measured = false;
    size_t stage_bytes = 0;
    plan->host_bytes = plan->queue_requests = 0;
    plan->tokens_per_second = 0;
    plan->latency_seconds = INFINITY;
    for (const Replica *r = plan->replicas; r < plan->replicas + plan->replica_count; r++) {
        plan->host_bytes += budget_replica_host_bytes(input, r, LEADER);
        plan->queue_requests += budget_queue_requests(input, r);
        plan->tokens_per_second += r->tokens_per_second;
        plan->latency_seconds = fmin(plan->latency_seconds, r->latency_seconds);
        for (const PlanStage *stage = r->stages; stage < r->stages + r->stage_count; stage++) {
            const Place *place = &input->machine->places[stage->place];
            if (place->rank != LEADER)
                continue;
            any_gpu |= place->is_gpu;
            any_measured |= place->measured;
            stage_bytes += place->is_gpu ? 0 : plan_stage_bytes(stage);
        }
    }
    /* Measuring is over before anything else is allocated, so it matters only beside a tiny model.
     */
    size_t probe_bytes = any_measured ? rates_probe_host_bytes() : 0;
    plan->host_bytes = budget_common_host_bytes(input, any_gpu) +
                       MAX(plan->host_bytes, probe_bytes - MIN(stage_bytes, probe_bytes));
}

static int compare_replicas(const void *a, const void *b) {
    return ((const Replica *)a)->stages[0].place - ((const Replica *)b)->stages[0].place;
}

static bool adopt(const Grouping *grouping, Plan *plan, Error *error) {
    plan_release(plan);
    plan->replicas = memory_alloc(grouping->chosen_count, sizeof(Replica), error);
    if (!plan->replicas)
        return false;
    for (int i = 0; i < grouping->chosen_count; i++)
        plan->replicas[plan->replica_count++] = grouping->trials[grouping->chosen[i]].replica;
    qsort(plan->replicas, plan->replica_count, sizeof(Replica), compare_replicas);
    sum_up(&grouping->site->input, plan);
    verdict_explain(grouping, plan);
    return true;
}

static bool improves(const Grouping *grouping, const Plan *plan) {
    if (!grouping->chosen_count || !plan->replica_count)
        return grouping->chosen_count;
    if (grouping->site->input.objective == OBJECTIVE_THROUGHPUT)
        return grouping->tokens_per_second > plan->tokens_per_second * WORTHWHILE_SPEEDUP;
    const Replica *replica = &grouping->trials[grouping->chosen[0]].replica;
    return replica->latency_seconds * WORTHWHILE_SPEEDUP < plan->latency_seconds;
}

typedef struct {
    size_t shortfall_bytes;
    Error error;
} Refusal;

static bool consider_site(const PlanInput *input, int cpu_places, Plan *plan, Refusal *closest,
                          Error *error) {
    Site site;
    Grouping grouping;
    site_create(input, cpu_places, &site);
    bool ok = grouping_search(&site, &grouping, error) &&
              (!improves(&grouping, plan) || adopt(&grouping, plan, error));
    for (size_t i = 0; ok && i < grouping.trial_count; i++) {
        const Replica *replica = &grouping.trials[i].replica;
        if (replica->shortfall_bytes < closest->shortfall_bytes) {
            closest->shortfall_bytes = replica->shortfall_bytes;
            assess_refuse(&site, replica, &closest->error);
        }
    }
    grouping_release(&grouping);
    return ok;
}

static bool make_given(const PlanInput *input, Plan *plan, Error *error) {
    Site site;
    site_create(input, machine_cpu_places(input->machine), &site);
    if (!given_make_replicas(&site, plan, error))
        return false;
    sum_up(input, plan);
    return true;
}

bool plan_make(const PlanInput *input, Plan *plan, Error *error) {
    const Machine *machine = input->machine;
    plan_release(plan);
    if (given_has_layers(machine))
        return make_given(input, plan, error);
    if (!given_check_stages(input->stages, input->program, error))
        return false;
    SiteRange sites = site_range(machine, input->stages);
    Refusal closest = {SIZE_MAX};
    for (int count = sites.fewest; count <= sites.most; count++)
        if (!consider_site(input, count, plan, &closest, error))
            return false;
    if (!plan->replica_count)
        *error = closest.error;
    return plan->replica_count;
}

void plan_release(Plan *plan) {
    free(plan->replicas);
    *plan = (Plan){0};
}

static bool revise_replica(const PlanInput *input, Replica *replica, Error *error) {
    Site site = {*input};
    if (!site_measure(&site, replica, error))
        return false;
    int requests = replica->limits.running_rows / input->generation->beams;
    Replica revised = *replica; /* a refusal leaves the replica as it was, to be tried again */
    if (!assess_largest_batch(&site, requests, &revised, error) ||
        (revised.shortfall_bytes && !assess_refuse(&site, &revised, error)))
        return false;
    *replica = revised;
    return true;
}

bool plan_revise(const PlanInput *input, Plan *plan, Error *error) {
    for (int r = 0; r < plan->replica_count; r++)
        if (!revise_replica(input, &plan->replicas[r], error))
            return false;
    sum_up(input, plan);
    return true;
}
