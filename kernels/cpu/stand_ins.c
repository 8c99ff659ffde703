#include "kernels/cpu/stand_ins.h"

#include "base/memory.h"
#include "base/thread.h"

static void *stand_in(void *relieved) {
    while (sem_wait(relieved))
        continue;
    return NULL;
}

bool stand_ins_start(StandIns *stand_ins, int count, Error *error) {
    stand_ins->threads = memory_alloc(count, sizeof *stand_ins->threads, error);
    if (!stand_ins->threads)
        return false;
    sem_init(&stand_ins->relieved, 0, 0);
    for (; stand_ins->count < count; stand_ins->count++)
        if (!thread_start(&stand_ins->threads[stand_ins->count], stand_in, &stand_ins->relieved,
                          error))
            return error_wrap(error, "a CPU device with %d threads", count);
    return true;
}

void stand_ins_relieve(StandIns *stand_ins) {
    for (int i = 0; i < stand_ins->count; i++)
        sem_post(&stand_ins->relieved);
    while (stand_ins->count)
        pthread_join(stand_ins->threads[--stand_ins->count], NULL);
    free(stand_ins->threads);
    stand_ins->threads = NULL;
}
