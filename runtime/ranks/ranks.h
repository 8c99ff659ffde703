/* The processes that a launcher has started for one job. Rank 0 leads, and the others follow its
 * orders. A process that has not joined is rank 0 of 1, and then all of this does nothing.
 *
 * A failure on any rank ends the job: every later wait for another rank fails with its cause. */
#pragma once

#include "runtime/ranks/post.h"

enum { MAX_RANKS = 64, LEADER = 0 };

/* Tags that need not be taken. */
enum { TAG_BEAT, TAG_ALARM, TAG_PASS, FIXED_TAGS };

typedef struct {
    const char *version; /* ranks with another are refused */
    int deadline_ms;     /* for which a rank may stay silent */
    /* May be NULL. Called on another thread if this rank has not left soon after a failure. On a
     * follower, the message is empty unless rank 0 cannot report it. */
    void (*overdue)(const Error *failure);
} RanksSetup;

/* How many ranks the launcher's environment speaks of; 1 without a launcher. */
int ranks_launched(void);

/* Once in a process, before it has other threads. Blocks SIGCONT. After a failure, ranks_own is 0
 * on the ranks that should report it. */
bool ranks_join(const RanksSetup *setup, Error *error);
/* Rank 0 dismisses the others. Nothing may be underway. */
void ranks_leave(void);

int ranks_count(void);
int ranks_own(void);
/* Such as "rank 1 (its host's name)". */
const char *ranks_name(int rank);

/* These two are thread-safe. The first ends the job, puts the first cause in *error, and is false.
 */
bool ranks_fail(Error *error);
bool ranks_check(Error *error);

/* What rank 0 can order. Each is carried out by all ranks together, with the calls below in the
 * same order. */
typedef enum {
    DUTY_LEAVE,
    DUTY_COMPARE_OPTIONS,
    DUTY_OPEN_MODEL,
    DUTY_OPEN_WEIGHTS,
    DUTY_SURVEY,
    DUTY_DESCRIBE,
    DUTY_MEASURE,
    DUTY_CONNECT,
    DUTY_LOAD,
    DUTY_CLOSE,
    DUTY_CONNECT_TRAINER,
    DUTY_LOAD_TRAINER,
    DUTY_TRAIN,
    DUTY_CLOSE_TRAINER,
} Duty;

/* Rank 0 gives the order, for which the others have been waiting. On those it does nothing. */
bool ranks_order(Duty duty, Error *error);
bool ranks_await_order(Duty *duty, Error *error);
/* Ends an order: waits for all ranks to have carried it out, or ends the job if this one has not.
 */
bool ranks_conclude(bool done, Error *error);

/* See MessageKind. */
bool ranks_share(int from, void *data, size_t bytes, Error *error);
bool ranks_gather(void *items, size_t item_bytes, Error *error);
/* From one rank to another. On the rest, or if the two are one, it does nothing. */
bool ranks_pass(int from, int to, void *data, size_t bytes, Error *error);
/* For a failure that the job survives: false on all ranks, with one's error, if `ok` is on any. */
bool ranks_agree(bool ok, Error *error);

/* The first of so many unused tags. */
int ranks_take_tags(int count);
