#include "runtime/execute/crew.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "runtime/ranks/ranks.h"

typedef struct {
    Crew *crew;
    int index;
    pthread_t thread;
    uint64_t tasks_done;
} Member;

struct Crew {
    Fabric *fabric;
    CrewTask *task;
    void *context;
    Member members[MAX_STAGES];
    int member_count;

    pthread_mutex_t lock; /* guards what follows, and tasks_done */
    pthread_cond_t work_added, work_done;
    uint64_t submitted;
    bool stopping;
    Error failure;
};

bool crew_fail(Crew *crew, Error *error) {
    ranks_fail(error);
    pthread_mutex_lock(&crew->lock);
    if (!crew->failure.status)
        crew->failure = *error;
    *error = crew->failure;
    crew->stopping = true;
    pthread_cond_broadcast(&crew->work_added);
    pthread_cond_broadcast(&crew->work_done);
    pthread_mutex_unlock(&crew->lock);
    fabric_abort(crew->fabric);
    return false;
}

bool crew_check(Crew *crew, Error *error) {
    pthread_mutex_lock(&crew->lock);
    bool ok = !crew->failure.status;
    if (!ok)
        *error = crew->failure;
    pthread_mutex_unlock(&crew->lock);
    return ok;
}

/* False when it is time to stop instead. */
static bool await_task(Member *member, uint64_t task) {
    Crew *crew = member->crew;
    pthread_mutex_lock(&crew->lock);
    member->tasks_done = task;
    pthread_cond_broadcast(&crew->work_done);
    while (task == crew->submitted && !crew->stopping)
        pthread_cond_wait(&crew->work_added, &crew->lock);
    /* A submitted task is never skipped, or its peers would wait for ever. */
    bool more = task < crew->submitted && !crew->failure.status;
    pthread_mutex_unlock(&crew->lock);
    return more;
}

static void *work(void *argument) {
    Member *member = argument;
    Crew *crew = member->crew;
    Device *device = crew->fabric->devices[member->index];
    if (device->backend->adopt_thread)
        device->backend->adopt_thread(device);
    if (device->pci_address[0])
        topology_bind_near(crew->fabric->host, device->pci_address);
    Error error;
    for (uint64_t task = 0; await_task(member, task); task++)
        if (!crew->task(crew->context, member->index, task, &error) && !crew_fail(crew, &error))
            return NULL;
    /* NCCL keeps calls in their thread's own storage, which must last until they are aborted. */
    if (!crew_check(crew, &error))
        fabric_abort(crew->fabric);
    return NULL;
}

Crew *crew_create(Fabric *fabric, CrewTask *task, void *context, Error *error) {
    Crew *crew = memory_alloc(1, sizeof *crew, error);
    if (!crew)
        return NULL;
    *crew = (Crew){fabric,
                   task,
                   context,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .work_added = PTHREAD_COND_INITIALIZER,
                   .work_done = PTHREAD_COND_INITIALIZER};
    for (int worker = 0; worker < fabric->device_count; worker++) {
        if (!fabric->devices[worker])
            continue;
        Member *member = &crew->members[crew->member_count];
        *member = (Member){crew, worker};
        if (!thread_start(&member->thread, work, member, error)) {
            crew_destroy(crew);
            return NULL;
        }
        crew->member_count++;
    }
    return crew;
}

void crew_join(Crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->work_added);
    pthread_mutex_unlock(&crew->lock);
    while (crew->member_count)
        pthread_join(crew->members[--crew->member_count].thread, NULL);
}

void crew_destroy(Crew *crew) {
    if (crew)
        crew_join(crew);
    free(crew);
}

uint64_t crew_submit(Crew *crew) {
    pthread_mutex_lock(&crew->lock);
    uint64_t tasks = ++crew->submitted;
    pthread_cond_broadcast(&crew->work_added);
    pthread_mutex_unlock(&crew->lock);
    return tasks;
}

static bool all_have_done(const Crew *crew, uint64_t tasks) {
    for (int m = 0; m < crew->member_count; m++)
        if (crew->members[m].tasks_done < tasks)
            return false;
    return true;
}

bool crew_wait(Crew *crew, uint64_t tasks, bool *done, Error *error) {
    struct timespec deadline = clock_moment(clock_ns() + LOOK_UP_MS * INT64_C(1000000));
    pthread_mutex_lock(&crew->lock);
    while (!all_have_done(crew, tasks) && !crew->failure.status &&
           !pthread_cond_clockwait(&crew->work_done, &crew->lock, CLOCK_MONOTONIC, &deadline))
        continue;
    *done = all_have_done(crew, tasks);
    pthread_mutex_unlock(&crew->lock);
    return crew_check(crew, error);
}

static bool abandon_loading(Crew *const *crews, int count, LoadProgress *progress, Error *error) {
    for (int c = 0; c < count; c++)
        crew_fail(crews[c], error);
    progress->abandoned = true;
    for (int c = 0; c < count; c++)
        crew_join(crews[c]);
    return false;
}

bool crews_load(Crew *const *crews, int count, const Program *program, int copies,
                LoadProgress *progress, size_t total_bytes, const Reporter *reporter,
                Error *error) {
    uint64_t tasks[MAX_STAGES];
    for (int c = 0; c < count; c++)
        tasks[c] = crew_submit(crews[c]);
    for (int loaded = 0; loaded < count;) {
        bool done;
        if (!crew_wait(crews[loaded], tasks[loaded], &done, error) ||
            !reporter_check(reporter, error) || !ranks_check(error))
            return abandon_loading(crews, count, progress, error);
        loaded += done;
        loading_report(program, copies, progress, total_bytes, loaded == count, reporter);
    }
    return true;
}
