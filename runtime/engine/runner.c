#include "runtime/engine/runner.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

struct Runner {
    Pipeline *pipeline;
    RunnerListener listener;
    bool tallies;
    pthread_t thread;

    pthread_mutex_t lock; /* guards what follows, and the requests in the scheduler */
    pthread_cond_t changed;
    Scheduler *scheduler;             /* not changed after a failure */
    TAILQ_HEAD(, Request) unanswered; /* oldest first */
    Tally tally;
    size_t requests, watched;
    bool closing;
    Error failure;
};

static void tell_listener(Runner *runner) {
    pthread_mutex_unlock(&runner->lock);
    runner->listener.hear(runner->listener.user, runner->listener.replica);
    pthread_mutex_lock(&runner->lock);
}

static void mark_answered(Runner *runner, Request *request) {
    TAILQ_REMOVE(&runner->unanswered, request, unanswered);
    request->first_token_ns = clock_ns();
}

/* Requests are admitted in order, so the queue behind them is never walked. */
static void note_first_tokens(Runner *runner) {
    for (Request *request = TAILQ_FIRST(&runner->unanswered), *next; request && request->admitted;
         request = next) {
        next = TAILQ_NEXT(request, unanswered);
        if (request->search->length > request->added_length)
            mark_answered(runner, request);
    }
}

/* Starts one step, or else commits one, or else sleeps. The lock is dropped for the slow parts. */
static bool take_turn(Runner *runner, Error *error) {
    Pipeline *pipeline = runner->pipeline;
    if (scheduler_has_ended(runner->scheduler)) { /* their successors can join the next step */
        tell_listener(runner);
        return true;
    }
    int64_t start_ns = clock_ns();
    Step *step = pipeline_next_step(pipeline);
    if (scheduler_next_step(runner->scheduler, step)) {
        pthread_mutex_unlock(&runner->lock);
        pipeline_trace_turn(pipeline, "schedule", start_ns);
        bool ok = pipeline_submit(pipeline, error);
        pthread_mutex_lock(&runner->lock);
        if (runner->tallies) /* while the device works */
            tally_start_step(&runner->tally, step, start_ns);
        return ok;
    }
    if (!pipeline_steps_in_flight(pipeline)) {
        pthread_cond_wait(&runner->changed, &runner->lock);
        return true;
    }
    pthread_mutex_unlock(&runner->lock);
    const Candidate *candidates = pipeline_wait(pipeline, error);
    pthread_mutex_lock(&runner->lock);
    if (!candidates)
        return false;
    start_ns = clock_ns();
    scheduler_commit(runner->scheduler, candidates);
    pipeline_trace_turn(pipeline, "search", start_ns);
    if (runner->tallies)
        tally_end_step(&runner->tally, clock_ns());
    note_first_tokens(runner);
    if (runner->watched)
        tell_listener(runner);
    return true;
}

static void *run(void *argument) {
    Runner *runner = argument;
    Error error;
    pthread_mutex_lock(&runner->lock);
    while ((!runner->closing || runner->requests) && !runner->failure.status) {
        if (take_turn(runner, &error))
            continue;
        runner->failure = error;
        runner->failure.status = STATUS_FAILED;
        tell_listener(runner);
    }
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

Runner *runner_create(Pipeline *pipeline, const Program *program, const Replica *replica,
                      bool tallies, RunnerListener listener, Error *error) {
    Runner *runner = memory_alloc(1, sizeof *runner, error);
    if (!runner)
        return NULL;
    *runner = (Runner){.pipeline = pipeline,
                       .listener = listener,
                       .tallies = tallies,
                       .tally = {program, replica},
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER,
                       .scheduler = scheduler_create(&replica->limits, error)};
    TAILQ_INIT(&runner->unanswered);
    if (runner->scheduler && thread_start(&runner->thread, run, runner, error))
        return runner;
    scheduler_destroy(runner->scheduler);
    free(runner);
    return NULL;
}

void runner_destroy(Runner *runner) {
    if (!runner)
        return;
    pthread_mutex_lock(&runner->lock);
    runner->closing = true;
    pthread_cond_signal(&runner->changed);
    pthread_mutex_unlock(&runner->lock);
    pthread_join(runner->thread, NULL);
    scheduler_destroy(runner->scheduler);
    free(runner);
}

void runner_begin_adding(Runner *runner) {
    pthread_mutex_lock(&runner->lock);
}

size_t runner_requests(const Runner *runner) {
    return runner->requests;
}

bool runner_has_room(const Runner *runner) {
    return !runner->failure.status && scheduler_has_room(runner->scheduler);
}

void runner_add(Runner *runner, Request *request) {
    if (runner->failure.status)
        return;
    runner->requests++;
    runner->watched += request->watched;
    request->added_length = request->search->length;
    TAILQ_INSERT_TAIL(&runner->unanswered, request, unanswered);
    scheduler_add(runner->scheduler, request);
}

void runner_end_adding(Runner *runner) {
    pthread_cond_signal(&runner->changed);
    pthread_mutex_unlock(&runner->lock);
}

void runner_cancel(Runner *runner, Request *request) {
    pthread_mutex_lock(&runner->lock);
    if (!runner->failure.status)
        scheduler_cancel(runner->scheduler, request);
    pthread_cond_signal(&runner->changed);
    pthread_mutex_unlock(&runner->lock);
}

Request *runner_take_ended(Runner *runner) {
    pthread_mutex_lock(&runner->lock);
    Request *request = runner->failure.status ? NULL : scheduler_take_ended(runner->scheduler);
    if (request) {
        runner->requests--;
        runner->watched -= request->watched;
        if (!request->first_token_ns)
            mark_answered(runner, request);
    }
    pthread_mutex_unlock(&runner->lock);
    return request;
}

bool runner_check(Runner *runner, Error *error) {
    pthread_mutex_lock(&runner->lock);
    bool healthy = !runner->failure.status;
    if (!healthy)
        *error = runner->failure;
    pthread_mutex_unlock(&runner->lock);
    return healthy;
}

Occupancy runner_occupancy(Runner *runner) {
    pthread_mutex_lock(&runner->lock);
    Occupancy occupancy = scheduler_occupancy(runner->scheduler);
    if (runner->failure.status)
        occupancy = (Occupancy){.chosen_tokens = occupancy.chosen_tokens};
    pthread_mutex_unlock(&runner->lock);
    return occupancy;
}

Totals runner_totals(Runner *runner) {
    pthread_mutex_lock(&runner->lock);
    Totals totals = runner->tally.totals;
    pthread_mutex_unlock(&runner->lock);
    return totals;
}
