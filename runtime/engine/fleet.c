#include "runtime/engine/fleet.h"

#include "base/memory.h"
#include "runtime/ranks/ranks.h"

static bool share_plan(Blueprint *blueprint, Error *error) {
    Plan *plan = &blueprint->plan;
    int *positions = &blueprint->program->description.positions;
    if (!ranks_share(LEADER, positions, sizeof *positions, error) ||
        !ranks_share(LEADER, &plan->replica_count, sizeof plan->replica_count, error))
        return false;
    if (!plan->replicas)
        plan->replicas = memory_alloc(plan->replica_count, sizeof(Replica), error);
    if (!plan->replicas ||
        !ranks_share(LEADER, plan->replicas, plan->replica_count * sizeof(Replica), error))
        return false;
    for (Replica *r = plan->replicas; r < plan->replicas + plan->replica_count; r++)
        for (PlanStage *s = r->stages; s < r->stages + r->stage_count; s++)
            s->target.sizes = place_sizes(&blueprint->machine.places[s->place]);
    return true;
}

bool fleet_connect(Fleet *fleet, Blueprint *blueprint, Error *error) {
    const Plan *plan = &blueprint->plan;
    fleet->ordered = true;
    bool ok = ranks_order(DUTY_CONNECT, error) && share_plan(blueprint, error);
    for (int r = 0; ok && r < plan->replica_count; r++)
        ok = (fleet->pipelines[r] = pipeline_create(blueprint->program, &blueprint->machine,
                                                    &plan->replicas[r], error));
    return ranks_conclude(ok, error);
}

static bool appoint_deputy(Fleet *fleet, const Blueprint *blueprint, int replica, bool timed,
                           Error *error) {
    Pipeline *pipeline = fleet->pipelines[replica];
    if (ranks_own() == LEADER || !pipeline_is_needed(pipeline))
        return true;
    return (!timed || pipeline_trace(pipeline, NULL, replica, error)) &&
           (fleet->deputies[replica] =
                deputy_create(pipeline, blueprint->plan.replicas[replica].limits.lanes, error));
}

bool fleet_load(Fleet *fleet, Blueprint *blueprint, const WeightSource *weights, bool timed,
                const Reporter *reporter, Error *error) {
    const Plan *plan = &blueprint->plan;
    bool ok = ranks_order(DUTY_LOAD, error) && share_plan(blueprint, error) &&
              ranks_share(LEADER, &timed, sizeof timed, error) &&
              pipelines_load(fleet->pipelines, plan->replicas, plan->replica_count, weights,
                             reporter, error);
    for (int r = 0; ok && r < plan->replica_count; r++)
        ok = appoint_deputy(fleet, blueprint, r, timed, error);
    return ranks_conclude(ok, error);
}

void fleet_close(Fleet *fleet) {
    Error error;
    bool together = fleet->ordered && ranks_order(DUTY_CLOSE, &error);
    for (int r = 0; r < MAX_STAGES; r++) {
        deputy_destroy(fleet->deputies[r]);
        pipeline_destroy(fleet->pipelines[r]);
    }
    if (together)
        ranks_conclude(true, &error);
    *fleet = (Fleet){0};
}
