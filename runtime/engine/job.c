/* A job's life, as the public header shows it. */
#include "runtime/engine/job.h"

#include "base/memory.h"
#include "runtime/engine/boundary.h"
#include "runtime/engine/engine.h"

static Feeder *feeder_of(const Job *job) {
    return job->client->engine->feeder;
}

static Job *allocate(Client *client, Error *error) {
    Job *job = memory_alloc(1, sizeof *job, error);
    if (job)
        *job = (Job){client, client->jobs_created++};
    return job;
}

/* A job with nothing for the model has ended already. */
static Job *complete(Job *job, bool taken, Error *error, LayerspanError *published) {
    if (taken &&
        (job->outputs = memory_alloc(job->document.segment_count, sizeof(Output), error))) {
        job->ended = !job->document.segment_count;
        return job;
    }
    layerspan_job_destroy(job);
    return publish_error(error, published);
}

LayerspanJob *layerspan_job_create_for(LayerspanClient *client, LayerspanText text,
                                       LayerspanError *published) {
    Error error;
    Job *job = allocate(client, &error);
    return complete(job, job && intake_text(job, text, &error), &error, published);
}

LayerspanJob *layerspan_job_create(LayerspanEngine *engine, LayerspanText text,
                                   LayerspanError *published) {
    return layerspan_job_create_for(&engine->client, text, published);
}

LayerspanJob *layerspan_job_create_chat(LayerspanClient *client, const LayerspanMessage *messages,
                                        size_t count, LayerspanError *published) {
    Error error;
    Job *job = allocate(client, &error);
    return complete(job, job && intake_chat(job, messages, count, &error), &error, published);
}

LayerspanJob *layerspan_job_create_from_tokens_for(LayerspanClient *client, const int32_t *ids,
                                                   size_t count, LayerspanError *published) {
    Error error;
    Job *job = allocate(client, &error);
    return complete(job, job && intake_tokens(job, ids, count, &error), &error, published);
}

LayerspanJob *layerspan_job_create_from_tokens(LayerspanEngine *engine, const int32_t *ids,
                                               size_t count, LayerspanError *published) {
    return layerspan_job_create_from_tokens_for(&engine->client, ids, count, published);
}

void layerspan_job_cancel(LayerspanJob *job) {
    feeder_cancel(feeder_of(job), job, &(Error){STATUS_CANCELLED, "the job was cancelled"});
}

void layerspan_job_destroy(LayerspanJob *job) {
    if (!job)
        return;
    feeder_cancel(feeder_of(job), job, NULL);
    for (size_t i = 0; job->outputs && i < job->document.segment_count; i++)
        free(job->outputs[i].tokens);
    for (size_t i = 0; i < MAX_WARNINGS; i++)
        free(job->warnings[i]);
    free(job->outputs);
    free(job->tokens);
    free(job->assembly.data);
    free(job->reading.window);
    document_release(&job->document);
    free(job);
}

void layerspan_job_set_number(LayerspanJob *job, uint64_t number) {
    job->number = number;
}

static const Job *first_of(Job *const *jobs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (jobs[i])
            return jobs[i];
    return NULL;
}

void layerspan_jobs_start(LayerspanJob *const *jobs, size_t count) {
    const Job *first = first_of(jobs, count);
    if (first)
        feeder_start(feeder_of(first), jobs, count);
}

void layerspan_jobs_wait_any(LayerspanJob *const *jobs, size_t count) {
    const Job *first = first_of(jobs, count);
    layerspan_jobs_start(jobs, count);
    if (first)
        feeder_wait_any(feeder_of(first), jobs, count);
}

const LayerspanResult *layerspan_job_wait(LayerspanJob *job, LayerspanError *published) {
    Error error;
    layerspan_jobs_wait_any(&job, 1);
    return result_collect(job, &error) ? &job->result : publish_error(&error, published);
}

static double seconds_between(int64_t from_ns, int64_t to_ns) {
    return to_ns ? (double)(to_ns - from_ns) * 1e-9 : 0;
}

LayerspanJobStatistics layerspan_job_statistics(const LayerspanJob *job) {
    const Document *document = &job->document;
    JobProgress progress = feeder_progress(feeder_of(job), job, 0);
    JobTimes times = progress.times;
    /* An empty prompt becomes the start token. */
    size_t input_tokens = document->tokens.count ? document->tokens.count : document->segment_count;
    return (LayerspanJobStatistics){input_tokens, document->segment_count, progress.ended,
                                    seconds_between(times.started_ns, times.first_token_ns),
                                    seconds_between(times.started_ns, times.ended_ns)};
}
