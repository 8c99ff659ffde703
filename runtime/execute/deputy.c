#include "runtime/execute/deputy.h"

#include <semaphore.h>

#include "base/memory.h"
#include "base/thread.h"
#include "runtime/ranks/ranks.h"

struct Deputy {
    Pipeline *pipeline;
    sem_t free_lanes, busy_lanes;
    atomic_bool ended;
    pthread_t threads[2];
    size_t thread_count;
};

static bool take(Deputy *deputy, sem_t *lanes) {
    while (sem_wait(lanes) != 0)
        continue;
    return !deputy->ended;
}

static void *end(Deputy *deputy) {
    deputy->ended = true;
    sem_post(&deputy->free_lanes);
    sem_post(&deputy->busy_lanes);
    return NULL;
}

/* A pipeline reports its failures to rank 0 by itself. */
static void *submit_steps(void *argument) {
    Deputy *deputy = argument;
    Error ignored;
    while (take(deputy, &deputy->free_lanes) && pipeline_take_step(deputy->pipeline) &&
           pipeline_submit(deputy->pipeline, &ignored))
        sem_post(&deputy->busy_lanes);
    return end(deputy);
}

static void *await_steps(void *argument) {
    Deputy *deputy = argument;
    Error ignored;
    while (take(deputy, &deputy->busy_lanes) && pipeline_wait(deputy->pipeline, &ignored))
        sem_post(&deputy->free_lanes);
    return end(deputy);
}

Deputy *deputy_create(Pipeline *pipeline, int lanes, Error *error) {
    static void *(*const tasks[])(void *) = {await_steps, submit_steps};
    Deputy *deputy = memory_alloc(1, sizeof *deputy, error);
    if (!deputy)
        return NULL;
    deputy->pipeline = pipeline;
    sem_init(&deputy->free_lanes, 0, lanes);
    sem_init(&deputy->busy_lanes, 0, 0);
    for (size_t i = 0; i < COUNT_OF(tasks); i++, deputy->thread_count++) {
        if (thread_start(&deputy->threads[i], tasks[i], deputy, error))
            continue;
        end(deputy);
        deputy_destroy(deputy);
        return NULL;
    }
    return deputy;
}

void deputy_destroy(Deputy *deputy) {
    if (!deputy)
        return;
    for (size_t i = 0; i < deputy->thread_count; i++)
        pthread_join(deputy->threads[i], NULL);
    sem_destroy(&deputy->free_lanes);
    sem_destroy(&deputy->busy_lanes);
    free(deputy);
}
