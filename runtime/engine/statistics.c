/* What an engine has done and used, beside what its plan said. */
#include <stdio.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/engine/boundary.h"
#include "runtime/engine/engine.h"
#include "runtime/ranks/ranks.h"

/* Not getrusage, whose peak a process inherits from the one that started it. */
static size_t process_status_bytes(const char *key) {
    FILE *stream = fopen("/proc/self/status", "re");
    if (!stream)
        return 0;
    char line[256];
    size_t kib = 0;
    while (!kib && fgets(line, sizeof line, stream))
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtoull(line + strlen(key), NULL, 10);
    fclose(stream);
    return kib * KIB;
}

static const Place *place_of(const Engine *engine, const PlanStage *stage) {
    return &engine->blueprint.machine.places[stage->place];
}

LayerspanEngineStatistics layerspan_engine_statistics(const LayerspanEngine *engine) {
    const Plan *plan = &engine->blueprint.plan;
    FeederTotals fed = feeder_totals(engine->feeder);
    LayerspanEngineStatistics statistics = {.planned_host_bytes = plan->host_bytes,
                                            .peak_host_bytes = process_status_bytes("VmHWM:"),
                                            .host_bytes = process_status_bytes("VmRSS:"),
                                            .waiting_sentences = fed.unfed,
                                            .sentences = fed.segments,
                                            .input_tokens = fed.input_tokens,
                                            .output_tokens = fed.output_tokens};
    for (int r = 0; r < plan->replica_count; r++) {
        const Replica *replica = &plan->replicas[r];
        Totals totals = runner_totals(engine->runners[r]);
        Occupancy occupancy = runner_occupancy(engine->runners[r]);
        statistics.running_sentences += occupancy.running;
        statistics.waiting_sentences += occupancy.waiting;
        statistics.chosen_tokens += occupancy.chosen_tokens;
        statistics.stage_count += replica->stage_count;
        statistics.decode_steps += totals.decode_steps;
        statistics.decode_seconds += (double)totals.decode_ns * 1e-9;
        for (const PlanStage *s = replica->stages; s < replica->stages + replica->stage_count; s++)
            if (!place_of(engine, s)->is_gpu && place_of(engine, s)->rank == LEADER)
                statistics.planned_host_bytes += plan_stage_bytes(s);
    }
    return statistics;
}

LayerspanReplicaStatistics layerspan_replica_statistics(const LayerspanEngine *engine) {
    return (LayerspanReplicaStatistics){engine->blueprint.plan.replica_count,
                                        feeder_totals(engine->feeder).lost_replicas};
}

bool layerspan_replica_check(const LayerspanEngine *engine, size_t replica,
                             LayerspanError *published) {
    size_t count = engine->blueprint.plan.replica_count;
    Error error;
    if (replica >= count)
        error_format(&error, STATUS_INVALID, "there is no replica %zu: the engine has %zu", replica,
                     count);
    return (replica < count && runner_check(engine->runners[replica], &error)) ||
           publish_error(&error, published);
}

/* The driver knows only whole cards. */
static bool measure_card(const Engine *engine, const PlanStage *stage, size_t *bytes,
                         Error *error) {
    const Plan *plan = &engine->blueprint.plan;
    const Place *place = place_of(engine, stage);
    size_t others_bytes = 0;
    for (const Replica *r = plan->replicas; r < plan->replicas + plan->replica_count; r++) {
        for (const PlanStage *other = r->stages; other < r->stages + r->stage_count; other++) {
            if (other == stage || !machine_same_device(place, place_of(engine, other)))
                continue;
            if (other < stage)
                return true;
            others_bytes += other->layout.total_bytes;
        }
    }
    GpuInfo now;
    if (!machine_describe_gpu(&engine->blueprint.machine, place, &now, error))
        return false;
    size_t used_bytes = now.total_bytes - now.free_bytes;
    *bytes = used_bytes - MIN(others_bytes, used_bytes);
    return true;
}

static bool describe_stage(const Engine *engine, int replica, int index,
                           LayerspanStageStatistics *statistics, Error *error) {
    const PlanStage *stage = &engine->blueprint.plan.replicas[replica].stages[index];
    const Place *place = place_of(engine, stage);
    Work work = runner_totals(engine->runners[replica]).work[index];
    *statistics = (LayerspanStageStatistics){
        .device = place->name,
        .dtype = dtype_name(stage->target.dtype),
        .replica = replica,
        .simulated = place->gpu.simulated,
        .planned_bytes = plan_stage_bytes(stage),
        .cache_tokens = engine->blueprint.plan.replicas[replica].limits.cache_slots,
        .used_cache_tokens = runner_occupancy(engine->runners[replica]).used_slots,
        .busy_seconds = pipeline_busy_seconds(engine->fleet.pipelines[replica], index),
        .bytes = work.bytes,
        .operations = work.flops,
        .bytes_per_second = place->rates.bytes_per_second,
        .operations_per_second = place->rates.flops_per_second,
        .rates_measured = place->measured};
    return !place->is_gpu || !runner_check(engine->runners[replica], error) ||
           measure_card(engine, stage, &statistics->peak_bytes, error);
}

bool layerspan_stage_statistics(const LayerspanEngine *engine, size_t stage,
                                LayerspanStageStatistics *statistics, LayerspanError *published) {
    const Plan *plan = &engine->blueprint.plan;
    Error error;
    size_t first = 0;
    for (int r = 0; r < plan->replica_count; first += plan->replicas[r++].stage_count)
        if (stage - first < (size_t)plan->replicas[r].stage_count)
            return describe_stage(engine, r, (int)(stage - first), statistics, &error) ||
                   publish_error(&error, published);
    error_format(&error, STATUS_INVALID, "there is no stage %zu: the engine has %zu", stage, first);
    return publish_error(&error, published);
}
