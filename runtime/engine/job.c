/* One text in, one text out. Tokenizing and detokenizing happen on the caller's thread. */
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "base/memory.h"
#include "runtime/engine/boundary.h"
#include "runtime/engine/engine.h"

typedef struct LayerspanJob {
    Engine *engine;
    Request *request; /* NULL for a blank text, which is its own result */
    Runner *runner;   /* NULL until started */
    char *text;
    LayerspanResult result;
} Job;

/* Spaces at the end are invisible to the user but a token to the model. */
static size_t bytes_before_trailing_space(LayerspanText text) {
    if (text.bytes > LAYERSPAN_MAX_TEXT_BYTES)
        return text.bytes;
    for (int32_t at = (int32_t)text.bytes, end; (end = at);) {
        UChar32 character;
        U8_PREV((const uint8_t *)text.data, 0, at, character);
        if (character < 0 || !u_isUWhiteSpace(character))
            return end;
    }
    return 0;
}

static bool prepare(Job *job, LayerspanText text, Error *error) {
    Engine *engine = job->engine;
    uint64_t seed = random_bits(engine->seed, engine->jobs_created++);
    LayerspanText sent = {text.data, engine->raw ? text.bytes : bytes_before_trailing_space(text)};
    /* A model would make something up for a blank text. */
    if (!engine->raw && !sent.bytes) {
        job->text = memory_printf(error, "%.*s", (int)text.bytes, text.data);
        job->result.text = (LayerspanText){job->text, text.bytes};
        return job->text;
    }
    TokenList tokens = {0};
    if (codec_encode(&engine->codec, sent, &tokens, error))
        job->request =
            request_create(&engine->blueprint.program->description, &engine->blueprint.generation,
                           tokens.ids, tokens.count, seed, error);
    free(tokens.ids);
    return job->request;
}

LayerspanJob *layerspan_job_create(LayerspanEngine *engine, LayerspanText text,
                                   LayerspanError *published) {
    Error error;
    Job *job = memory_alloc(1, sizeof *job, &error);
    if (!job)
        return publish_error(&error, published);
    job->engine = engine;
    if (prepare(job, text, &error))
        return job;
    layerspan_job_destroy(job);
    return publish_error(&error, published);
}

void layerspan_job_destroy(LayerspanJob *job) {
    if (!job)
        return;
    Error ignored;
    if (job->runner)
        runner_wait(job->runner, job->request, true, &ignored);
    request_destroy(job->request);
    free(job->text);
    free(job);
}

/* The replica that is predicted to finish one more request first. A slow one gets work only once
 * the others have a queue. */
static Runner *choose_runner(const Engine *engine) {
    const Plan *plan = &engine->blueprint.plan;
    int best = 0;
    double best_seconds = INFINITY;
    for (int r = 0; r < plan->replica_count; r++) {
        const Replica *replica = &plan->replicas[r];
        double tokens = (double)runner_load(engine->runners[r]) * replica->workload.output_tokens;
        double seconds = replica->latency_seconds + tokens / replica->tokens_per_second;
        if (seconds < best_seconds) {
            best = r;
            best_seconds = seconds;
        }
    }
    return engine->runners[best];
}

void layerspan_jobs_start(LayerspanJob *const *jobs, size_t count) {
    const Engine *engine = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!jobs[i] || !jobs[i]->request || jobs[i]->runner)
            continue;
        for (int r = 0; !engine && r < jobs[i]->engine->blueprint.plan.replica_count; r++)
            runner_begin_adding(jobs[i]->engine->runners[r]);
        engine = jobs[i]->engine;
        jobs[i]->runner = choose_runner(engine);
        runner_add(jobs[i]->runner, jobs[i]->request);
    }
    for (int r = 0; engine && r < engine->blueprint.plan.replica_count; r++)
        runner_end_adding(engine->runners[r]);
}

static bool collect(Job *job, Error *error) {
    if (!runner_wait(job->runner, job->request, false, error))
        return false;
    if (job->request->outcome == OUTCOME_NOT_FINITE)
        return error_set(error, STATUS_INVALID,
                         "the model's output is not finite: its weights are damaged, or its values "
                         "overflow f16 (try --dtype f32)");
    if (job->request->outcome != OUTCOME_FINISHED)
        return error_set(error, STATUS_INVALID, "the decoding rules forbid every token");
    const Hypothesis *best = &job->request->search->best;
    size_t bytes = 0;
    job->text =
        tokenizer_decode(job->engine->codec.tokenizer, best->tokens, best->count, &bytes, error);
    job->result =
        (LayerspanResult){{job->text, bytes}, best->tokens, best->count, best->score, best->cut};
    return job->text;
}

const LayerspanResult *layerspan_job_wait(LayerspanJob *job, LayerspanError *published) {
    Error error;
    layerspan_jobs_start(&job, 1);
    return job->text || collect(job, &error) ? &job->result : publish_error(&error, published);
}
