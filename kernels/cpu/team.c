#include "kernels/cpu/team.h"

#include <omp.h>
#include <sched.h>
#include <stdint.h>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

/* ThreadSanitizer cannot see into OpenMP, so it is told where a team's threads meet. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static _Thread_local Team *own_team;
#define NOTE_MEMBER(team) (own_team = (team))
#define NOTE_ARRIVAL(place) __tsan_release(place)
#define NOTE_DEPARTURE(place) __tsan_acquire(place)
#else
#define NOTE_MEMBER(team) ((void)0)
#define NOTE_ARRIVAL(place) ((void)0)
#define NOTE_DEPARTURE(place) ((void)0)
#endif

static void flush_denormals(void) {
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
    uint64_t control, flush_to_zero = 1 << 24;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | flush_to_zero));
#endif
}

/* A refusal, as when a container's processors change, costs only speed. */
static void pin_thread(int cpu) {
    static _Thread_local int pinned_cpu = -1;
    if (cpu == pinned_cpu)
        return;
    pinned_cpu = cpu;
    cpu_set_t *set = CPU_ALLOC(cpu + 1);
    if (!set)
        return;
    size_t bytes = CPU_ALLOC_SIZE(cpu + 1);
    CPU_ZERO_S(bytes, set);
    CPU_SET_S(cpu, bytes, set);
    (void)sched_setaffinity(0, bytes, set);
    CPU_FREE(set);
}

void team_adopt(Team *team) {
    team->adopted = true;
    team->leader = pthread_self();
    team_run(team, NULL, NULL);
}

/* Threads are placed in every job: after a smaller team, such as another library may ask for,
 * OpenMP starts new ones, and those inherit the leader's single processor. */
static void take_part(Team *team, Job *job, const void *arguments, bool place) {
    NOTE_MEMBER(team);
    NOTE_DEPARTURE(&team->leader);
    Run *runs = team->runs + team->jobs % 2 * team->threads;
    Run *next_runs = team->runs + (team->jobs + 1) % 2 * team->threads;
    Worker worker = {omp_get_thread_num(), omp_get_num_threads(), runs};
    for (int i = worker.thread; i < team->threads; i += worker.threads)
        atomic_store_explicit(&next_runs[i].claimed, 0, memory_order_relaxed);
    if (place)
        flush_denormals();
    if (place && team->cpus)
        pin_thread(team->cpus[worker.thread]);
    if (job)
        job(arguments, &worker);
    NOTE_ARRIVAL(&team->runs);
}

/* Unchecked, since OpenMP hands these arguments over between an arrival and its departure. */
__attribute__((no_sanitize_thread)) static void run_in_parallel(Team *team, Job *job,
                                                                const void *arguments, bool place) {
#pragma omp parallel num_threads(team->threads)
    take_part(team, job, arguments, place);
}

void team_run(Team *team, Job *job, const void *arguments) {
    bool place = team->adopted && pthread_equal(team->leader, pthread_self());
    team->jobs++;
    NOTE_ARRIVAL(&team->leader);
    run_in_parallel(team, job, arguments, place);
    NOTE_DEPARTURE(&team->runs);
}

void worker_barrier(void) {
    NOTE_ARRIVAL(own_team);
#pragma omp barrier
    NOTE_DEPARTURE(own_team);
}
