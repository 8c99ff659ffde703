#include "runtime/cli/bench_round.h"

#include <stdlib.h>

#include "base/clock.h"
#include "runtime/cli/console.h"

typedef struct {
    Round *round;
    const BenchWork *work;
    LayerspanJob **jobs; /* [concurrency] NULL where free */
    size_t created, ended;
    double *first_token_seconds, *latency_seconds; /* [requests] */
} Flight;

static bool refill(Flight *flight, LayerspanError *error) {
    const Round *round = flight->round;
    for (size_t i = 0; i < round->concurrency && flight->created < round->requests; i++) {
        if (!flight->jobs[i])
            flight->jobs[i] = bench_work_create_job(flight->work, flight->created++, error);
        if (!flight->jobs[i])
            return false;
    }
    return true;
}

static bool collect_ended(Flight *flight, LayerspanError *error) {
    Round *round = flight->round;
    for (LayerspanJob **job = flight->jobs; job < flight->jobs + round->concurrency; job++) {
        LayerspanJobStatistics statistics =
            *job ? layerspan_job_statistics(*job) : (LayerspanJobStatistics){0};
        if (!statistics.ended)
            continue;
        const LayerspanResult *result = layerspan_job_wait(*job, error);
        if (!result)
            return false;
        round->input_tokens += statistics.input_tokens;
        round->output_tokens += result->token_count;
        flight->first_token_seconds[flight->ended] = statistics.first_token_seconds;
        flight->latency_seconds[flight->ended++] = statistics.seconds;
        layerspan_job_destroy(*job);
        *job = NULL;
    }
    return true;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* By nearest rank, so each is a time that some request took. */
static Percentiles percentiles_of(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return (Percentiles){values[(50 * count - 1) / 100], values[(99 * count - 1) / 100]};
}

static int fly(Flight *flight) {
    Round *round = flight->round;
    LayerspanError error;
    bool ok = true;
    double start_seconds = clock_seconds();
    while (ok && flight->ended < round->requests && (ok = refill(flight, &error))) {
        layerspan_jobs_wait_any(flight->jobs, round->concurrency);
        ok = collect_ended(flight, &error);
    }
    round->seconds = clock_seconds() - start_seconds;
    for (size_t i = 0; i < round->concurrency; i++)
        layerspan_job_destroy(flight->jobs[i]);
    round->first_token_seconds = percentiles_of(flight->first_token_seconds, round->requests);
    round->latency_seconds = percentiles_of(flight->latency_seconds, round->requests);
    return ok ? 0 : console_error(&error);
}

static int time_requests(Round *round, const BenchWork *work) {
    LayerspanJob **jobs = calloc(round->concurrency, sizeof(LayerspanJob *));
    double *seconds = calloc(2 * round->requests, sizeof *seconds);
    int status = jobs && seconds ? fly(&(Flight){round, work, jobs, .first_token_seconds = seconds,
                                                 .latency_seconds = seconds + round->requests})
                                 : console_out_of_memory();
    free(jobs);
    free(seconds);
    return status;
}

/* Replaces the round's statistics with the engine's, less the totals that they held. */
static int update_statistics(Round *round, const LayerspanEngine *engine) {
    LayerspanEngineStatistics now = layerspan_engine_statistics(engine);
    now.decode_steps -= round->engine.decode_steps;
    now.decode_seconds -= round->engine.decode_seconds;
    round->engine = now;
    for (size_t s = 0; s < now.stage_count; s++) {
        LayerspanStageStatistics *stage = &round->stages[s], before = *stage;
        LayerspanError error;
        if (!layerspan_stage_statistics(engine, s, stage, &error))
            return console_error(&error);
        stage->busy_seconds -= before.busy_seconds;
        stage->bytes -= before.bytes;
        stage->operations -= before.operations;
    }
    return 0;
}

int round_run(Round *round, const BenchWork *work, size_t requests, size_t concurrency) {
    size_t stage_count = layerspan_engine_statistics(work->engine).stage_count;
    *round = (Round){requests, concurrency, .stages = calloc(stage_count, sizeof *round->stages)};
    int status = round->stages ? update_statistics(round, work->engine) : console_out_of_memory();
    status = status ? status : time_requests(round, work);
    return status ? status : update_statistics(round, work->engine);
}

void round_release(Round *round) {
    free(round->stages);
}
