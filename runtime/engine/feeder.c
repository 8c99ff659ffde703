#include "runtime/engine/feeder.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/engine/engine.h"
#include "runtime/engine/roster.h"
#include "runtime/ranks/ranks.h"

struct Feeder {
    pthread_mutex_t lock;
    pthread_cond_t job_ended;
    TAILQ_HEAD(, LayerspanClient) turns;
    LIST_HEAD(, LayerspanJob) open;
    Roster roster;
    Reporter reporter;
    FeederTotals totals;
    Error failure;
};

Feeder *feeder_create(Engine *engine, Error *error) {
    Feeder *feeder = memory_alloc(1, sizeof *feeder, error);
    if (feeder) {
        *feeder = (Feeder){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
        TAILQ_INIT(&feeder->turns);
        roster_open(&feeder->roster, &engine->blueprint.plan, engine->runners);
    }
    return feeder;
}

void feeder_destroy(Feeder *feeder) {
    if (feeder)
        roster_close(&feeder->roster);
    free(feeder);
}

static void notify(const Job *job) {
    const LayerspanListener *listener = &job->client->listener;
    if (listener->notify)
        listener->notify(listener->user);
}

static size_t unfed(const Job *job) {
    return job->document.segment_count - job->fed;
}

/* Takes `count` segments off the queue, and the job and its client with the last ones. */
static void dequeue(Feeder *feeder, Job *job, size_t count) {
    job->fed += count;
    feeder->totals.unfed -= count;
    if (!count || unfed(job))
        return;
    TAILQ_REMOVE(&job->client->jobs, job, of_client);
    if (TAILQ_EMPTY(&job->client->jobs))
        TAILQ_REMOVE(&feeder->turns, job->client, turn);
}

static void announce_end(Feeder *feeder, Job *job, const Error *failure) {
    if (failure)
        job->failure = *failure;
    job->ended = true;
    pthread_cond_broadcast(&feeder->job_ended);
    notify(job);
}

/* What is still running is cancelled, and destroyed when its runner lets go of it. */
static void end_job(Feeder *feeder, Job *job, const Error *failure) {
    dequeue(feeder, job, unfed(job));
    for (Attempt *attempt; (attempt = LIST_FIRST(&job->attempts)); attempt->job = NULL) {
        LIST_REMOVE(attempt, of_job);
        runner_cancel(feeder->roster.runners[attempt->replica], attempt->request);
    }
    LIST_REMOVE(job, open);
    job->times.ended_ns = clock_ns();
    announce_end(feeder, job, failure);
}

/* Returns a job that has failed, and then stops. */
static Job *feed_runners(Feeder *feeder, Error *error) {
    Client *client;
    for (int replica;
         (client = TAILQ_FIRST(&feeder->turns)) &&
         (replica = roster_choose(&feeder->roster, feeder->totals.unfed)) != NO_REPLICA;) {
        Job *job = TAILQ_FIRST(&client->jobs);
        Attempt *attempt = attempt_create(job, job->fed, TRY_FIRST, error);
        if (!attempt)
            return job;
        roster_add(&feeder->roster, attempt, replica);
        TAILQ_REMOVE(&feeder->turns, client, turn);
        TAILQ_INSERT_TAIL(&feeder->turns, client, turn);
        dequeue(feeder, job, 1);
    }
    return NULL;
}

static void feed(Feeder *feeder) {
    while (!TAILQ_EMPTY(&feeder->turns)) {
        Error error;
        roster_begin_adding(&feeder->roster);
        Job *failed = feed_runners(feeder, &error);
        roster_end_adding(&feeder->roster);
        if (!failed)
            return;
        end_job(feeder, failed, &error);
    }
}

static bool try_again(Feeder *feeder, const Attempt *last, Try try, Error *error) {
    Attempt *attempt = attempt_create(last->job, last->segment, try, error);
    if (attempt)
        roster_add_at_once(&feeder->roster, attempt);
    return attempt;
}

static bool finish_segment(Feeder *feeder, const Attempt *attempt, Error *error) {
    Job *job = attempt->job;
    if (!attempt_keep_result(attempt, error))
        return false;
    feeder->totals.segments++;
    feeder->totals.input_tokens += job->document.segments[attempt->segment].token_count;
    feeder->totals.output_tokens += job->outputs[attempt->segment].count;
    if (++job->done == job->document.segment_count)
        end_job(feeder, job, NULL);
    else if (job->client->settings.stream)
        notify(job);
    return true;
}

static void note_first_token(JobTimes *times, int64_t first_token_ns) {
    if (first_token_ns && (!times->first_token_ns || first_token_ns < times->first_token_ns))
        times->first_token_ns = first_token_ns;
}

/* Returns its job, or NULL if that has given it up. */
static Job *take_back(Feeder *feeder, Attempt *attempt) {
    roster_remove(&feeder->roster, attempt);
    if (attempt->job)
        note_first_token(&attempt->job->times, attempt->request->first_token_ns);
    return attempt->job;
}

static void settle(Feeder *feeder, Attempt *attempt) {
    Job *job = take_back(feeder, attempt);
    Try next;
    Error error;
    if (job && (attempt_wants_retry(attempt, &next) ? !try_again(feeder, attempt, next, &error)
                                                    : !finish_segment(feeder, attempt, &error)))
        end_job(feeder, job, &error);
    attempt_destroy(attempt);
}

static void move_elsewhere(Feeder *feeder, Attempt *attempt) {
    Job *job = take_back(feeder, attempt);
    Error error;
    if (job && request_uproot(attempt->request, &error)) {
        roster_add_at_once(&feeder->roster, attempt);
        return;
    }
    if (job)
        end_job(feeder, job, &error);
    attempt_destroy(attempt);
}

static void note_loss(const Feeder *feeder, int replica, const Error *cause) {
    int count = feeder->roster.plan->replica_count;
    Error note;
    error_format(&note, STATUS_OK, "replica %d is lost, and the work goes on with %d of %d: %s",
                 replica, count - feeder->totals.lost_replicas, count, cause->message);
    if (feeder->reporter.note)
        feeder->reporter.note(feeder->reporter.user, note.message);
}

static void lose_replica(Feeder *feeder, int replica, Error *cause) {
    feeder->roster.lost[replica] = true;
    bool was_last = ++feeder->totals.lost_replicas == feeder->roster.plan->replica_count;
    if (feeder->failure.status)
        return;
    if (was_last || !ranks_check(cause)) {
        feeder->failure = *cause;
        feeder->failure.status = STATUS_FAILED;
        while (!LIST_EMPTY(&feeder->open))
            end_job(feeder, LIST_FIRST(&feeder->open), &feeder->failure);
        return;
    }
    note_loss(feeder, replica, cause);
    while (!TAILQ_EMPTY(&feeder->roster.attempts[replica]))
        move_elsewhere(feeder, TAILQ_FIRST(&feeder->roster.attempts[replica]));
}

/* On the runner's thread, which alone moves its searches on. */
void feeder_hear(void *user, int replica) {
    Feeder *feeder = user;
    Runner *runner = feeder->roster.runners[replica];
    pthread_mutex_lock(&feeder->lock);
    for (Request *request; (request = runner_take_ended(runner));)
        settle(feeder, request->owner);
    const Attempt *attempt;
    TAILQ_FOREACH (attempt, &feeder->roster.attempts[replica], of_replica)
        if (attempt->job && attempt->request->watched && attempt_keep_progress(attempt))
            notify(attempt->job);
    Error cause;
    if (!runner_check(runner, &cause))
        lose_replica(feeder, replica, &cause);
    feed(feeder);
    pthread_mutex_unlock(&feeder->lock);
}

void feeder_note_losses(Feeder *feeder, Reporter reporter) {
    pthread_mutex_lock(&feeder->lock);
    feeder->reporter = reporter;
    pthread_mutex_unlock(&feeder->lock);
}

static void start_job(Feeder *feeder, Job *job) {
    Client *client = job->client;
    job->started = true;
    job->times.started_ns = clock_ns();
    LIST_INSERT_HEAD(&feeder->open, job, open);
    feeder->totals.unfed += unfed(job);
    if (TAILQ_EMPTY(&client->jobs))
        TAILQ_INSERT_TAIL(&feeder->turns, client, turn);
    TAILQ_INSERT_TAIL(&client->jobs, job, of_client);
    if (feeder->failure.status)
        end_job(feeder, job, &feeder->failure);
}

void feeder_start(Feeder *feeder, Job *const *jobs, size_t count) {
    bool any = false;
    pthread_mutex_lock(&feeder->lock);
    for (size_t i = 0; i < count; i++) {
        if (jobs[i] && !jobs[i]->started && !jobs[i]->ended) {
            start_job(feeder, jobs[i]);
            any = true;
        }
    }
    if (any)
        feed(feeder);
    pthread_mutex_unlock(&feeder->lock);
}

static bool any_ended(Job *const *jobs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (jobs[i] && jobs[i]->ended)
            return true;
    return false;
}

void feeder_wait_any(Feeder *feeder, Job *const *jobs, size_t count) {
    pthread_mutex_lock(&feeder->lock);
    while (!any_ended(jobs, count))
        pthread_cond_wait(&feeder->job_ended, &feeder->lock);
    pthread_mutex_unlock(&feeder->lock);
}

void feeder_cancel(Feeder *feeder, Job *job, const Error *reason) {
    pthread_mutex_lock(&feeder->lock);
    if (job->started && !job->ended)
        end_job(feeder, job, reason);
    else if (!job->ended && reason)
        announce_end(feeder, job, reason);
    pthread_mutex_unlock(&feeder->lock);
}

JobProgress feeder_progress(Feeder *feeder, const Job *job, size_t segment) {
    pthread_mutex_lock(&feeder->lock);
    JobProgress progress = {job->ended, job->times};
    if (segment < job->document.segment_count) {
        progress.tokens = job->outputs[segment].count;
        progress.done = job->outputs[segment].done;
    }
    const Attempt *attempt;
    LIST_FOREACH (attempt, &job->attempts, of_job)
        note_first_token(&progress.times, attempt->request->first_token_ns);
    pthread_mutex_unlock(&feeder->lock);
    return progress;
}

FeederTotals feeder_totals(Feeder *feeder) {
    pthread_mutex_lock(&feeder->lock);
    FeederTotals totals = feeder->totals;
    pthread_mutex_unlock(&feeder->lock);
    return totals;
}

bool feeder_check(Feeder *feeder, Error *error) {
    pthread_mutex_lock(&feeder->lock);
    bool healthy = !feeder->failure.status;
    if (!healthy)
        *error = feeder->failure;
    pthread_mutex_unlock(&feeder->lock);
    return healthy;
}
