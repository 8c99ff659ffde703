#include "runtime/engine/roster.h"

#include <assert.h>

void roster_open(Roster *roster, const Plan *plan, Runner *const *runners) {
    *roster = (Roster){plan, runners};
    for (int r = 0; r < plan->replica_count; r++)
        TAILQ_INIT(&roster->attempts[r]);
}

void roster_close(Roster *roster) {
    for (int r = 0; r < roster->plan->replica_count; r++) {
        for (Attempt *attempt = TAILQ_FIRST(&roster->attempts[r]), *next; attempt; attempt = next) {
            next = TAILQ_NEXT(attempt, of_replica);
            attempt_destroy(attempt);
        }
    }
}

void roster_begin_adding(const Roster *roster) {
    for (int r = 0; r < roster->plan->replica_count; r++)
        runner_begin_adding(roster->runners[r]);
}

void roster_end_adding(const Roster *roster) {
    for (int r = 0; r < roster->plan->replica_count; r++)
        runner_end_adding(roster->runners[r]);
}

static int soonest(const Roster *roster, size_t queued) {
    int best = NO_REPLICA;
    double best_seconds = INFINITY;
    for (int r = 0; r < roster->plan->replica_count; r++) {
        const Replica *replica = &roster->plan->replicas[r];
        const Runner *runner = roster->runners[r];
        size_t ahead = runner_requests(runner) + (runner_has_room(runner) ? 0 : queued);
        double tokens = (double)ahead * replica->workload.output_tokens;
        double seconds = replica->latency_seconds + tokens / replica->tokens_per_second;
        if (!roster->lost[r] && seconds < best_seconds) {
            best = r;
            best_seconds = seconds;
        }
    }
    assert(best != NO_REPLICA);
    return best;
}

int roster_choose(const Roster *roster, size_t queued) {
    int replica = soonest(roster, queued);
    return runner_has_room(roster->runners[replica]) ? replica : NO_REPLICA;
}

void roster_add(Roster *roster, Attempt *attempt, int replica) {
    attempt->replica = replica;
    LIST_INSERT_HEAD(&attempt->job->attempts, attempt, of_job);
    TAILQ_INSERT_TAIL(&roster->attempts[replica], attempt, of_replica);
    runner_add(roster->runners[replica], attempt->request);
}

void roster_add_at_once(Roster *roster, Attempt *attempt) {
    roster_begin_adding(roster);
    roster_add(roster, attempt, soonest(roster, 0));
    roster_end_adding(roster);
}

void roster_remove(Roster *roster, Attempt *attempt) {
    TAILQ_REMOVE(&roster->attempts[attempt->replica], attempt, of_replica);
    if (attempt->job)
        LIST_REMOVE(attempt, of_job);
}
