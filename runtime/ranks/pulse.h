/* Notices a rank that has died or been cut off, which MPI would wait for without end, and spreads
 * the news of any failure. */
#pragma once

#include "runtime/ranks/ranks.h"

/* Rank 0 and every other rank watch each other from here on. */
bool pulse_start(const RanksSetup *setup, Error *error);
/* If the job has failed, the other ranks have been told on return. */
void pulse_stop(void);

/* Two followers that depend on their own link both call this, at about the same time. */
void pulse_watch(int rank);

/* A rank that waits for NCCL cannot tell a link that hangs from a slow stage elsewhere. So ranks
 * say when they are at work, and the second function's result soon changes on all. Thread-safe. */
void pulse_note_progress(void);
unsigned pulse_progress(void);

/* Waits a moment to see whether the job fails, or the launcher has begun to stop it. */
bool pulse_await_calm(Error *error);

/* See ranks_fail and ranks_check. */
void pulse_fail(const Error *error);
bool pulse_check(Error *error);
