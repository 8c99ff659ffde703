#include "runtime/ranks/pulse.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/thread.h"

/* Time is counted in this thread's own ticks, so a job that is suspended loses none. */
enum { TICK_MS = 20, ALARM_MS = 100, SUSPENSION_MS = 1000 };
/* When a rank dies, mpirun sends the others SIGCONT. It stops them a second later, or in Open MPI 5
 * a quarter of a second, and by then clients must have had their error. */
enum { WARNED_MS = 2000, WARNED_DEADLINE_MS = 320, WARNED_DEADLINE_5_MS = 120 };
/* Followers stay longer, since the launcher kills rank 0 once one of them has gone. */
enum { LEADER_GRACE_MS = 3000, FOLLOWER_GRACE_MS = 6000 };

/* Each side sends its next beat only when it has heard the other's last. */
typedef struct {
    atomic_bool watched;
    Message beat, echo, alarm;
    unsigned told, heard, known; /* counts of progress: in those two, and from the last echo */
    int silent_ms;
} Peer;

static struct {
    RanksSetup setup;
    pthread_t thread;
    atomic_bool stopping;
    Peer peers[MAX_RANKS];
    Message alarm;
    Error heard;
    int warned_deadline_ms, awake_ms;
    atomic_int warned_ms;
    bool leader_lost; /* so it cannot be told of a failure */
    atomic_uint own_progress, others_progress;

    pthread_mutex_t lock; /* guards the failure */
    Error failure;
} pulse = {.lock = PTHREAD_MUTEX_INITIALIZER};

void pulse_fail(const Error *error) {
    pthread_mutex_lock(&pulse.lock);
    if (!pulse.failure.status)
        pulse.failure = *error;
    pthread_mutex_unlock(&pulse.lock);
}

bool pulse_check(Error *error) {
    pthread_mutex_lock(&pulse.lock);
    bool healthy = !pulse.failure.status;
    if (!healthy)
        *error = pulse.failure;
    pthread_mutex_unlock(&pulse.lock);
    return healthy;
}

void pulse_watch(int rank) {
    pulse.peers[rank].watched = rank != ranks_own();
}

void pulse_note_progress(void) {
    pulse.own_progress++;
}

unsigned pulse_progress(void) {
    return pulse.own_progress + pulse.others_progress;
}

/* A SIGCONT that ends a suspension is no warning. */
static void tick(void) {
    sigset_t warning;
    sigemptyset(&warning);
    sigaddset(&warning, SIGCONT);
    int64_t start_ns = clock_ns();
    bool signalled = sigtimedwait(&warning, NULL, &(struct timespec){0, TICK_MS * 1000000L}) > 0;
    bool suspended = clock_ns() - start_ns > SUSPENSION_MS * INT64_C(1000000);
    pulse.awake_ms = suspended ? 0 : MIN(pulse.awake_ms + TICK_MS, SUSPENSION_MS);
    pulse.warned_ms =
        signalled && pulse.awake_ms > 4 * TICK_MS ? WARNED_MS : MAX(pulse.warned_ms - TICK_MS, 0);
}

static bool listen_to(int rank, Error *error) {
    Peer *peer = &pulse.peers[rank];
    if (!post_is_underway(&peer->beat) && !post_is_underway(&peer->echo)) {
        peer->silent_ms = 0;
        if (rank == LEADER || ranks_own() == LEADER)
            pulse.others_progress += peer->heard - peer->known;
        peer->known = peer->heard;
        peer->told = ranks_own() == LEADER ? pulse_progress() : pulse.own_progress;
        peer->beat.routine = peer->echo.routine = true;
        post_begin(&peer->echo,
                   (Envelope){MESSAGE_RECEIVE, rank, TAG_BEAT, &peer->heard, sizeof peer->heard});
        post_begin(&peer->beat,
                   (Envelope){MESSAGE_SEND, rank, TAG_BEAT, &peer->told, sizeof peer->told});
        return true;
    }
    peer->silent_ms += TICK_MS;
    bool warned = pulse.warned_ms && ranks_own() == LEADER;
    if (peer->silent_ms < (warned ? pulse.warned_deadline_ms : pulse.setup.deadline_ms))
        return true;
    pulse.leader_lost = rank == LEADER;
    return error_set(error, STATUS_FAILED,
                     "%s has died or is cut off: %s has not heard from it for %.1f s",
                     ranks_name(rank), ranks_name(ranks_own()), peer->silent_ms / 1e3);
}

static bool listen_to_all(Error *error) {
    bool alarmed = !post_is_underway(&pulse.alarm);
    if (!pulse_check(error))
        return false;
    if (!post_check(error))
        return error_wrap(error, "%s", ranks_name(ranks_own()));
    if (alarmed) {
        *error = pulse.heard;
        return false;
    }
    for (int rank = 0; rank < ranks_count(); rank++)
        if (pulse.peers[rank].watched && !listen_to(rank, error))
            return false;
    return true;
}

/* Followers tell rank 0, which tells them all. */
static void raise_alarm(Error *failure) {
    bool leads = ranks_own() == LEADER;
    int end = leads ? ranks_count() : LEADER + 1, left_ms = pulse.warned_ms ? 1 : ALARM_MS;
    for (int rank = leads; rank < end; rank++)
        post_begin(&pulse.peers[rank].alarm,
                   (Envelope){MESSAGE_SEND, rank, TAG_ALARM, failure, sizeof *failure});
    for (int rank = leads; rank < end; rank++)
        for (; post_is_underway(&pulse.peers[rank].alarm) && left_ms > 0; left_ms--)
            nanosleep(&(struct timespec){0, 1000000}, NULL);
    post_halt(failure);
}

static void *run(void *unused) {
    Error failure;
    bool last = false, healthy;
    while ((healthy = listen_to_all(&failure)) && !last) {
        tick();
        last = pulse.stopping;
    }
    if (healthy)
        return unused;
    pulse.leader_lost |= !post_check(&(Error){0});
    pulse_fail(&failure);
    raise_alarm(&pulse.failure);
    bool leads = ranks_own() == LEADER;
    for (int left_ms = leads ? LEADER_GRACE_MS : FOLLOWER_GRACE_MS; left_ms > 0 && !pulse.stopping;
         left_ms -= TICK_MS)
        tick();
    pulse_check(&failure);
    if (!leads && !pulse.leader_lost)
        failure.message[0] = '\0';
    if (!pulse.stopping && pulse.setup.overdue)
        pulse.setup.overdue(&failure);
    return unused;
}

bool pulse_start(const RanksSetup *setup, Error *error) {
    pulse.setup = *setup;
    pulse.warned_deadline_ms = getenv("PRTE_LAUNCHED") ? WARNED_DEADLINE_5_MS : WARNED_DEADLINE_MS;
    pulse.awake_ms = SUSPENSION_MS;
    for (int rank = 0; rank < (ranks_own() == LEADER ? ranks_count() : LEADER + 1); rank++)
        pulse_watch(rank);
    post_begin(&pulse.alarm,
               (Envelope){MESSAGE_RECEIVE, ANY_RANK, TAG_ALARM, &pulse.heard, sizeof pulse.heard});
    if (thread_start(&pulse.thread, run, NULL, error))
        return true;
    post_withdraw(&pulse.alarm);
    return false;
}

bool pulse_await_calm(Error *error) {
    const int signal_delay_ms = 250, verdict_ms = 2 * WARNED_DEADLINE_MS;
    for (int ms = 0; ms < (pulse.warned_ms ? verdict_ms : signal_delay_ms); ms += TICK_MS) {
        if (!pulse_check(error))
            return false;
        nanosleep(&(struct timespec){0, TICK_MS * 1000000L}, NULL);
    }
    return pulse_check(error) &&
           (!pulse.warned_ms ||
            error_set(error, STATUS_FAILED, "the launcher is stopping the job"));
}

void pulse_stop(void) {
    Error ignored;
    pulse.stopping = true;
    pthread_join(pulse.thread, NULL);
    if (!pulse_check(&ignored))
        return;
    post_withdraw(&pulse.alarm);
    for (int rank = 0; rank < ranks_count(); rank++)
        post_withdraw(&pulse.peers[rank].echo);
}
