#include "runtime/engine/runner.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/schedule/scheduler.h"

struct Runner {
    Pipeline *pipeline;
    pthread_t thread;

    pthread_mutex_t lock; /* guards what follows, and the requests in the scheduler */
    pthread_cond_t added, ended;
    Scheduler *scheduler; /* not touched after a failure */
    size_t load;
    bool closing;
    Error failure;
};

static void release_ended(Runner *runner) {
    size_t before = runner->load;
    while (scheduler_take_ended(runner->scheduler))
        runner->load--;
    if (runner->load != before)
        pthread_cond_broadcast(&runner->ended);
}

/* Starts one step, or else commits one, or else sleeps. The lock is dropped for the slow parts. */
static bool take_turn(Runner *runner, Error *error) {
    Pipeline *pipeline = runner->pipeline;
    int64_t start_ns = clock_ns();
    if (scheduler_next_step(runner->scheduler, pipeline_next_step(pipeline))) {
        pthread_mutex_unlock(&runner->lock);
        pipeline_trace_turn(pipeline, "schedule", start_ns);
        bool ok = pipeline_submit(pipeline, error);
        pthread_mutex_lock(&runner->lock);
        return ok;
    }
    if (!pipeline_steps_in_flight(pipeline)) {
        pthread_cond_wait(&runner->added, &runner->lock);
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
    release_ended(runner);
    return true;
}

static void *run(void *argument) {
    Runner *runner = argument;
    Error error;
    pthread_mutex_lock(&runner->lock);
    while (!runner->closing && !runner->failure.status) {
        if (take_turn(runner, &error))
            continue;
        runner->failure = error;
        runner->failure.status = STATUS_FAILED;
        pthread_cond_broadcast(&runner->ended);
    }
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

Runner *runner_create(Pipeline *pipeline, const Limits *limits, Error *error) {
    Runner *runner = memory_alloc(1, sizeof *runner, error);
    if (!runner)
        return NULL;
    *runner = (Runner){.pipeline = pipeline,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .added = PTHREAD_COND_INITIALIZER,
                       .ended = PTHREAD_COND_INITIALIZER,
                       .scheduler = scheduler_create(limits, error)};
    if (runner->scheduler) {
        int problem = pthread_create(&runner->thread, NULL, run, runner);
        if (!problem)
            return runner;
        error_format(error, STATUS_FAILED, "cannot start a thread: %s", strerror(problem));
    }
    scheduler_destroy(runner->scheduler);
    free(runner);
    return NULL;
}

void runner_destroy(Runner *runner) {
    if (!runner)
        return;
    pthread_mutex_lock(&runner->lock);
    runner->closing = true;
    pthread_cond_signal(&runner->added);
    pthread_mutex_unlock(&runner->lock);
    pthread_join(runner->thread, NULL);
    scheduler_destroy(runner->scheduler);
    free(runner);
}

void runner_begin_adding(Runner *runner) {
    pthread_mutex_lock(&runner->lock);
}

void runner_add(Runner *runner, Request *request) {
    if (runner->failure.status)
        return;
    runner->load++;
    scheduler_add(runner->scheduler, request);
    release_ended(runner);
}

size_t runner_load(const Runner *runner) {
    return runner->load;
}

void runner_end_adding(Runner *runner) {
    pthread_cond_signal(&runner->added);
    pthread_mutex_unlock(&runner->lock);
}

bool runner_wait(Runner *runner, Request *request, bool cancel, Error *error) {
    pthread_mutex_lock(&runner->lock);
    if (cancel && !runner->failure.status) {
        scheduler_cancel(runner->scheduler, request);
        release_ended(runner);
        pthread_cond_signal(&runner->added); /* its room may admit another */
    }
    while (!request->released && !runner->failure.status)
        pthread_cond_wait(&runner->ended, &runner->lock);
    bool released = request->released;
    if (!released)
        *error = runner->failure;
    pthread_mutex_unlock(&runner->lock);
    return released;
}
