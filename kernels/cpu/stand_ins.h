/* OpenMP ends the process if it cannot start a thread. So idle threads, whose failure can be
 * reported, hold a team's places until it starts. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/error.h"

/* Starts out zeroed. */
typedef struct {
    pthread_t *threads;
    int count;
    sem_t relieved;
} StandIns;

/* stand_ins_relieve is due even if this fails, and may be called again. */
bool stand_ins_start(StandIns *stand_ins, int count, Error *error);
void stand_ins_relieve(StandIns *stand_ins);
