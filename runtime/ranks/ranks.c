#include "runtime/ranks/ranks.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/ranks/pulse.h"

/* The first message, so no version may change it. */
typedef struct {
    char version[32], name[96];
} Greeting;

static struct {
    bool joined;
    int own, count, next_tag, deadline_ms;
    Greeting greetings[MAX_RANKS];
} ranks = {.count = 1, .next_tag = FIXED_TAGS};

/* srun starts unrelated tasks unless it is told to offer PMIx. */
int ranks_launched(void) {
    const char *text = getenv("OMPI_COMM_WORLD_SIZE");
    if (!text && getenv("PMIX_RANK"))
        text = getenv("SLURM_STEP_NUM_TASKS");
    long count = text ? strtol(text, NULL, 10) : 1;
    return count > 1 && count <= INT_MAX ? (int)count : 1;
}

static bool greet(const char *version, Error *error) {
    Greeting *own = &ranks.greetings[ranks.own];
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    snprintf(own->version, sizeof own->version, "%s", version);
    snprintf(own->name, sizeof own->name, "rank %d (%s)", ranks.own, host);
    if (!post_exchange((Envelope){MESSAGE_GATHER, .data = ranks.greetings, sizeof *own}, error))
        return false;
    const Greeting *first = ranks.greetings;
    for (const Greeting *other = first; other < first + ranks.count; other++)
        if (strcmp(other->version, first->version) != 0)
            return error_set(error, STATUS_INVALID,
                             "%s runs layerspan %s, but %s runs %s; all need the same version",
                             other->name, other->version, first->name, first->version);
    return true;
}

static bool check_count(Error *error) {
    if (ranks.count != ranks_launched())
        return error_set(error, STATUS_INVALID,
                         "the launcher started %d ranks, but MPI sees %d; use the mpirun of the "
                         "Open MPI that layerspan was built with",
                         ranks_launched(), ranks.count);
    return ranks.count <= MAX_RANKS ||
           error_set(error, STATUS_INVALID, "%d ranks are too many: the most is %d", ranks.count,
                     MAX_RANKS);
}

bool ranks_join(const RanksSetup *setup, Error *error) {
    sigset_t warning;
    sigemptyset(&warning);
    sigaddset(&warning, SIGCONT);
    pthread_sigmask(SIG_BLOCK, &warning, NULL);
    ranks.deadline_ms = setup->deadline_ms;
    if (!post_open(&ranks.own, &ranks.count, error))
        return false;
    bool greeted = check_count(error) && greet(setup->version, error);
    bool beating = greeted && pulse_start(setup, error);
    ranks.joined = greeted && ranks_agree(beating, error);
    if (beating && !ranks.joined)
        pulse_stop();
    if (ranks.joined)
        return true;
    post_close(ranks.deadline_ms);
    if (!post_check(error)) /* rank 0 could not be told, so this one must report */
        ranks.own = LEADER;
    return false;
}

void ranks_leave(void) {
    Error ignored;
    if (!ranks.joined)
        return;
    if (ranks_check(&ignored))
        ranks_order(DUTY_LEAVE, &ignored);
    pulse_stop();
    post_close(ranks.deadline_ms);
    ranks.joined = false;
}

int ranks_count(void) {
    return ranks.count;
}

int ranks_own(void) {
    return ranks.own;
}

const char *ranks_name(int rank) {
    return ranks.greetings[rank].name;
}

static Error signed_error(const Error *error) {
    Error copy = *error;
    if (ranks.own != LEADER)
        error_format_context(&copy, "%s", ranks_name(ranks.own));
    return copy;
}

bool ranks_fail(Error *error) {
    if (!ranks.joined)
        return false;
    Error cause = signed_error(error);
    pulse_fail(&cause);
    return pulse_check(error);
}

bool ranks_check(Error *error) {
    return !ranks.joined || pulse_check(error);
}

bool ranks_order(Duty duty, Error *error) {
    return ranks.own != LEADER || ranks_await_order(&duty, error);
}

bool ranks_await_order(Duty *duty, Error *error) {
    return ranks_share(LEADER, duty, sizeof *duty, error);
}

bool ranks_conclude(bool done, Error *error) {
    char marks[MAX_RANKS] = {0};
    return done ? ranks_gather(marks, 1, error) : ranks_fail(error);
}

/* After a failure the ranks are out of step, so nothing more is begun. */
static bool exchange(Envelope envelope, Error *error) {
    return ranks.count == 1 || (ranks_check(error) && post_exchange(envelope, error));
}

bool ranks_share(int from, void *data, size_t bytes, Error *error) {
    return exchange((Envelope){MESSAGE_SHARE, from, .data = data, bytes}, error);
}

bool ranks_gather(void *items, size_t item_bytes, Error *error) {
    return exchange((Envelope){MESSAGE_GATHER, .data = items, item_bytes}, error);
}

bool ranks_pass(int from, int to, void *data, size_t bytes, Error *error) {
    if (from == to || (ranks.own != from && ranks.own != to))
        return true;
    bool sends = ranks.own == from;
    return exchange((Envelope){sends ? MESSAGE_SEND : MESSAGE_RECEIVE, sends ? to : from, TAG_PASS,
                               data, bytes},
                    error);
}

bool ranks_agree(bool ok, Error *error) {
    bool oks[MAX_RANKS] = {0};
    oks[ranks.own] = ok;
    if (!ranks_gather(oks, sizeof ok, error))
        return false;
    for (int rank = 0; rank < ranks.count; rank++) {
        if (oks[rank])
            continue;
        Error cause = ok ? (Error){0} : signed_error(error);
        if (ranks_share(rank, &cause, sizeof cause, error))
            *error = cause;
        return false;
    }
    return ok;
}

int ranks_take_tags(int count) {
    return (ranks.next_tag += count) - count;
}
