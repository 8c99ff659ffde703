#include "runtime/engine/feeder.h"

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/engine/attempt.h"
#include "runtime/engine/engine.h"
#include "runtime/ranks/ranks.h"

struct Feeder {
    Engine *engine;
    pthread_mutex_t lock;
    pthread_cond_t job_ended;
    TAILQ_HEAD(, LayerspanClient) turns;
    LIST_HEAD(, LayerspanJob) open;
    TAILQ_HEAD(, Attempt) attempts[MAX_STAGES]; /* in each replica's runner, oldest first */
    bool lost[MAX_STAGES];
    Reporter reporter;
    FeederTotals totals;
    Error failure;
};

Feeder *feeder_create(Engine *engine, Error *error) {
    Feeder *feeder = memory_alloc(1, sizeof *feeder, error);
    if (feeder) {
        *feeder = (Feeder){engine, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
        TAILQ_INIT(&feeder->turns);
        for (int r = 0; r < MAX_STAGES; r++)
            TAILQ_INIT(&feeder->attempts[r]);
    }
    return feeder;
}

void feeder_destroy(Feeder *feeder) {
    for (int r = 0; feeder && r < MAX_STAGES; r++) {
        for (Attempt *attempt = TAILQ_FIRST(&feeder->attempts[r]), *next; attempt; attempt = next) {
            next = TAILQ_NEXT(attempt, of_replica);
            attempt_destroy(attempt);
        }
    }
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
        runner_cancel(feeder->engine->runners[attempt->replica], attempt->request);
    }
    LIST_REMOVE(job, open);
    job->times.ended_ns = clock_ns();
    announce_end(feeder, job, failure);
}

static void begin_adding(const Engine *engine) {
    for (int r = 0; r < engine->blueprint.plan.replica_count; r++)
        runner_begin_adding(engine->runners[r]);
}

static void end_adding(const Engine *engine) {
    for (int r = 0; r < engine->blueprint.plan.replica_count; r++)
        runner_end_adding(engine->runners[r]);
}

/* This and the next are called only between those two. */
static void add_attempt(Feeder *feeder, Attempt *attempt, int replica) {
    attempt->replica = replica;
    LIST_INSERT_HEAD(&attempt->job->attempts, attempt, of_job);
    TAILQ_INSERT_TAIL(&feeder->attempts[replica], attempt, of_replica);
    runner_add(feeder->engine->runners[replica], attempt->request);
}

/* The replica that is predicted to finish one more request first, or -1 if that one has no room
 * yet and the request can wait. A slow one gets work only once the others have a queue. */
static int choose_replica(const Feeder *feeder, bool can_wait) {
    const Plan *plan = &feeder->engine->blueprint.plan;
    int best = -1;
    double best_seconds = INFINITY;
    for (int r = 0; r < plan->replica_count; r++) {
        const Replica *replica = &plan->replicas[r];
        const Runner *runner = feeder->engine->runners[r];
        bool has_room = !can_wait || runner_has_room(runner);
        size_t ahead = runner_requests(runner) + (has_room ? 0 : feeder->totals.unfed);
        double tokens = (double)ahead * replica->workload.output_tokens;
        double seconds = replica->latency_seconds + tokens / replica->tokens_per_second;
        if (!feeder->lost[r] && seconds < best_seconds) {
            best = has_room ? r : -1;
            best_seconds = seconds;
        }
    }
    return best;
}

/* Returns a job that has failed, and then stops. */
static Job *feed_runners(Feeder *feeder, Error *error) {
    Client *client;
    for (int replica;
         (client = TAILQ_FIRST(&feeder->turns)) && (replica = choose_replica(feeder, true)) >= 0;) {
        Job *job = TAILQ_FIRST(&client->jobs);
        Attempt *attempt = attempt_create(job, job->fed, TRY_FIRST, error);
        if (!attempt)
            return job;
        add_attempt(feeder, attempt, replica);
        TAILQ_REMOVE(&feeder->turns, client, turn);
        TAILQ_INSERT_TAIL(&feeder->turns, client, turn);
        dequeue(feeder, job, 1);
    }
    return NULL;
}

static void feed(Feeder *feeder) {
    while (!TAILQ_EMPTY(&feeder->turns)) {
        Error error;
        begin_adding(feeder->engine);
        Job *failed = feed_runners(feeder, &error);
        end_adding(feeder->engine);
        if (!failed)
            return;
        end_job(feeder, failed, &error);
    }
}

/* For a segment that has had its turn. */
static void add_at_once(Feeder *feeder, Attempt *attempt) {
    begin_adding(feeder->engine);
    add_attempt(feeder, attempt, choose_replica(feeder, false));
    end_adding(feeder->engine);
}

static bool try_again(Feeder *feeder, const Attempt *last, Try try, Error *error) {
    Attempt *attempt = attempt_create(last->job, last->segment, try, error);
    if (attempt)
        add_at_once(feeder, attempt);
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
    TAILQ_REMOVE(&feeder->attempts[attempt->replica], attempt, of_replica);
    if (attempt->job) {
        LIST_REMOVE(attempt, of_job);
        note_first_token(&attempt->job->times, attempt->request->first_token_ns);
    }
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
        add_at_once(feeder, attempt);
        return;
    }
    if (job)
        end_job(feeder, job, &error);
    attempt_destroy(attempt);
}

static void note_loss(const Feeder *feeder, int replica, const Error *cause) {
    int count = feeder->engine->blueprint.plan.replica_count;
    Error note;
    error_format(&note, STATUS_OK, "replica %d is lost, and the work goes on with %d of %d: %s",
                 replica, count - feeder->totals.lost_replicas, count, cause->message);
    if (feeder->reporter.note)
        feeder->reporter.note(feeder->reporter.user, note.message);
}

static void lose_replica(Feeder *feeder, int replica, Error *cause) {
    feeder->lost[replica] = true;
    bool was_last = ++feeder->totals.lost_replicas == feeder->engine->blueprint.plan.replica_count;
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
    while (!TAILQ_EMPTY(&feeder->attempts[replica]))
        move_elsewhere(feeder, TAILQ_FIRST(&feeder->attempts[replica]));
}

/* On the runner's thread, which alone moves its searches on. */
void feeder_hear(void *user, int replica) {
    Feeder *feeder = user;
    Runner *runner = feeder->engine->runners[replica];
    pthread_mutex_lock(&feeder->lock);
    for (Request *request; (request = runner_take_ended(runner));)
        settle(feeder, request->owner);
    const Attempt *attempt;
    TAILQ_FOREACH (attempt, &feeder->attempts[replica], of_replica)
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
