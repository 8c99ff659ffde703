/* Which replica has which attempts, which are lost, and which gets the next. It is the feeder's,
 * and guarded by its lock. */
#pragma once

#include "runtime/engine/attempt.h"
#include "runtime/engine/runner.h"

typedef struct {
    const Plan *plan;
    Runner *const *runners;
    TAILQ_HEAD(, Attempt) attempts[MAX_STAGES]; /* in each runner, oldest first */
    bool lost[MAX_STAGES];
} Roster;

enum { NO_REPLICA = -1 };

/* Both are borrowed, and the runners may be created later. */
void roster_open(Roster *roster, const Plan *plan, Runner *const *runners);
/* Destroys the attempts that are left. Destroy the runners first. */
void roster_close(Roster *roster);

/* Attempts that are added between these two calls reach their schedulers together. The two
 * functions after the first are for that time only. */
void roster_begin_adding(const Roster *roster);
/* The replica that is predicted to finish one more attempt first, or NO_REPLICA if that one has no
 * room yet. `queued` segments are waiting, so a slow replica gets work only if they are many. */
int roster_choose(const Roster *roster, size_t queued);
void roster_add(Roster *roster, Attempt *attempt, int replica);
void roster_end_adding(const Roster *roster);

/* For a segment that has had its turn, and so does not wait for room. A replica must be left. */
void roster_add_at_once(Roster *roster, Attempt *attempt);

/* Once its request has ended, or its replica is lost. */
void roster_remove(Roster *roster, Attempt *attempt);
