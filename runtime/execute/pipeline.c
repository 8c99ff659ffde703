#include "runtime/execute/pipeline.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/execute/crew.h"
#include "runtime/execute/embedder.h"
#include "runtime/execute/relay.h"

struct Pipeline {
    const Program *program;
    const Machine *machine;
    const Replica *replica;
    const WeightSource *weights;
    Fabric fabric;
    Crew *crew; /* loading is its first task, and each step is one more */
    Relay *relay;
    Embedder *embedder;
    Timeline *timeline; /* NULL unless steps are timed */
    Stage stages[MAX_STAGES];
    Lane lanes[MAX_STAGES + 1];
    LoadProgress *progress;        /* while it loads */
    uint64_t submitted, collected; /* steps */
    Moments moments;               /* of the last that was collected */
};

static Lane *lane_of(Pipeline *pipeline, uint64_t step) {
    return &pipeline->lanes[step % pipeline->replica->limits.lanes];
}

static bool run_task(void *context, int worker, uint64_t task, Error *error) {
    Pipeline *pipeline = context;
    const Replica *replica = pipeline->replica;
    for (int s = 0; s < replica->stage_count; s++) {
        if (replica->stages[s].worker != worker)
            continue;
        bool ok = task ? lane_visit(lane_of(pipeline, task - 1), pipeline->stages, s,
                                    &pipeline->fabric, pipeline->timeline, error)
                       : stage_open(&pipeline->stages[s], pipeline->fabric.devices[worker],
                                    pipeline->program, replica, s, pipeline->weights,
                                    pipeline->progress, error);
        if (!ok)
            return error_wrap(error, "stage %d", s);
    }
    return true;
}

Pipeline *pipeline_create(const Program *program, const Machine *machine, const Replica *replica,
                          Error *error) {
    Pipeline *pipeline = memory_alloc(1, sizeof *pipeline, error);
    if (!pipeline)
        return NULL;
    pipeline->program = program;
    pipeline->machine = machine;
    Wiring wiring = {replica->workers, replica->worker_count, .lanes = replica->limits.lanes,
                     .max_bytes = layout_stream_bytes(program, replica->limits.step_rows)};
    for (int s = 0; s < replica->stage_count; s++)
        wiring.stages[s] = (WiredStage){replica->stages[s].place, replica->stages[s].worker};
    wiring.link_count = replica_links(program, replica, wiring.links);
    if (fabric_open(&pipeline->fabric, machine, &wiring, error))
        return pipeline;
    pipeline_destroy(pipeline);
    return NULL;
}

void pipeline_destroy(Pipeline *pipeline) {
    if (!pipeline)
        return;
    crew_destroy(pipeline->crew);
    relay_destroy(pipeline->relay);
    fabric_disconnect(&pipeline->fabric);
    for (size_t i = 0; i < COUNT_OF(pipeline->stages); i++)
        stage_close(&pipeline->stages[i]);
    for (size_t i = 0; i < COUNT_OF(pipeline->lanes); i++)
        lane_close(&pipeline->lanes[i]);
    timeline_destroy(pipeline->timeline);
    fabric_close(&pipeline->fabric);
    embedder_destroy(pipeline->embedder);
    free(pipeline);
}

void pipelines_note_fallbacks(Pipeline *const *pipelines, int count, const Reporter *reporter) {
    const Fabric *fabrics[MAX_STAGES];
    for (int p = 0; p < count; p++)
        fabrics[p] = &pipelines[p]->fabric;
    fabric_note_fallbacks(fabrics, count, reporter);
}

/* It gets no crew if this rank has no part in it. */
static bool prepare(Pipeline *pipeline, const Replica *replica, const WeightSource *weights,
                    Error *error) {
    pipeline->replica = replica;
    pipeline->weights = weights;
    pipeline->relay = relay_create(pipeline->program, pipeline->machine, replica, error);
    if (!pipeline->relay || !relay_involves(pipeline->relay))
        return pipeline->relay;
    for (int i = 0; i < replica->limits.lanes; i++)
        if (!lane_open(&pipeline->lanes[i], i, pipeline->program, replica, &pipeline->fabric,
                       error))
            return false;
    pipeline->embedder = embedder_create(pipeline->program, weights, error);
    pipeline->crew =
        pipeline->embedder ? crew_create(&pipeline->fabric, run_task, pipeline, error) : NULL;
    return pipeline->crew;
}

bool pipelines_load(Pipeline *const *pipelines, const Replica *replicas, int count,
                    const WeightSource *weights, const Reporter *reporter, Error *error) {
    LoadProgress progress = {0};
    Crew *crews[MAX_STAGES] = {0};
    int crew_count = 0;
    size_t total_bytes = 0;
    for (int r = 0; r < count; r++) {
        if (!prepare(pipelines[r], &replicas[r], weights, error))
            return false;
        if (!pipelines[r]->crew)
            continue;
        crews[crew_count++] = pipelines[r]->crew;
        for (int s = 0; s < replicas[r].stage_count; s++)
            total_bytes += replicas[r].stages[s].layout.weight_bytes;
    }
    for (int r = 0; r < count; r++)
        pipelines[r]->progress = &progress;
    bool loaded = crews_load(crews, crew_count, pipelines[0]->program, crew_count, &progress,
                             total_bytes, reporter, error);
    for (int r = 0; r < count; r++)
        pipelines[r]->progress = NULL;
    return loaded;
}

bool pipeline_trace(Pipeline *pipeline, Trace *trace, int replica, Error *error) {
    pipeline->timeline = timeline_create(trace, replica, pipeline->program, pipeline->machine,
                                         pipeline->replica, &pipeline->fabric, error);
    return pipeline->timeline;
}

void pipeline_trace_turn(Pipeline *pipeline, const char *name, int64_t start_ns) {
    timeline_write_turn(pipeline->timeline, name, start_ns);
}

double pipeline_busy_seconds(const Pipeline *pipeline, int stage) {
    return timeline_busy_seconds(pipeline->timeline, stage);
}

const Arena *pipeline_arena(const Pipeline *pipeline, int stage) {
    return &pipeline->stages[stage].arena;
}

Step *pipeline_next_step(Pipeline *pipeline) {
    return lane_of(pipeline, pipeline->submitted)->step;
}

bool pipeline_submit(Pipeline *pipeline, Error *error) {
    Lane *lane = lane_of(pipeline, pipeline->submitted);
    int64_t start_ns = clock_ns();
    bool embeds = lane->step->pass != PASS_CROSS && relay_starts(pipeline->relay, lane->step->pass);
    if (!relay_submit(pipeline->relay, lane, error) ||
        (embeds && !embedder_run(pipeline->embedder, &pipeline->replica->limits, lane->step,
                                 lane->stream, error)))
        return crew_fail(pipeline->crew, error);
    pipeline_trace_turn(pipeline, "embed", start_ns);
    pipeline->submitted++;
    crew_submit(pipeline->crew);
    return true;
}

bool pipeline_is_needed(const Pipeline *pipeline) {
    return relay_involves(pipeline->relay);
}

bool pipeline_take_step(Pipeline *pipeline) {
    Error error;
    bool ended;
    if (!relay_take_step(pipeline->relay, lane_of(pipeline, pipeline->submitted), &ended, &error))
        return crew_fail(pipeline->crew, &error);
    return !ended;
}

int pipeline_steps_in_flight(const Pipeline *pipeline) {
    return (int)(pipeline->submitted - pipeline->collected);
}

const Candidate *pipeline_wait(Pipeline *pipeline, Error *error) {
    const Lane *lane = lane_of(pipeline, pipeline->collected);
    LinkWatch watch = {.lane = lane->index};
    for (bool queued, finished = false; !finished;) {
        if (!crew_wait(pipeline->crew, pipeline->collected + 2, &queued, error) ||
            (queued && !lane_wait(lane, LOOK_UP_MS, &finished, error)) ||
            (!finished && !(fabric_check(&pipeline->fabric, error) &&
                            fabric_watch(&pipeline->fabric, &watch, LOOK_UP_MS, error)))) {
            crew_fail(pipeline->crew, error);
            return NULL;
        }
    }
    /* An aborted transfer ends as if it had arrived, and its step then finishes on garbage. */
    if (!crew_check(pipeline->crew, error) ||
        !timeline_read_step(pipeline->timeline, lane->index, lane->step, &pipeline->moments,
                            error) ||
        !relay_collect(pipeline->relay, lane, &pipeline->moments, error)) {
        crew_fail(pipeline->crew, error);
        return NULL;
    }
    timeline_write_step(pipeline->timeline, lane->index, lane->step, &pipeline->moments);
    pipeline->collected++;
    return lane->candidates;
}
