#include "runtime/plan/replica.h"

static int nearest_stage(const Program *program, const Replica *replica, Pass pass, int stage,
                         int direction) {
    for (stage += direction; stage >= 0 && stage < replica->stage_count; stage += direction)
        if (layers_take_part(program, replica->stages[stage].layers, pass))
            return stage;
    return NO_STAGE;
}

int replica_stage_before(const Program *program, const Replica *replica, Pass pass, int stage) {
    return nearest_stage(program, replica, pass, stage, -1);
}

int replica_stage_after(const Program *program, const Replica *replica, Pass pass, int stage) {
    return nearest_stage(program, replica, pass, stage, 1);
}

/* PASS_CROSS goes the way of PASS_DECODE, as far as it goes. */
int replica_links(const Program *program, const Replica *replica,
                  PlanLink links[static MAX_LINKS]) {
    static const Pass passes[STACK_COUNT] = {PASS_ENCODE, PASS_DECODE};
    int count = 0;
    for (int from = 0; from < replica->stage_count; from++) {
        int listed = NO_STAGE;
        for (Stack stack = 0; stack < STACK_COUNT; stack++) {
            int to = replica_stage_after(program, replica, passes[stack], from);
            if (layers_count(replica->stages[from].layers, stack) && to != NO_STAGE && to != listed)
                links[count++] = (PlanLink){from, listed = to};
        }
    }
    return count;
}
