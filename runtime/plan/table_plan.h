/* A plan for a cost table: the largest batch that fits, and the fastest stages that hold it. */
#pragma once

#include "runtime/plan/machine.h"
#include "runtime/plan/table_search.h"

#define UNLIMITED_BATCH INT64_MAX

typedef struct {
    TableDevice devices[MAX_STAGES]; /* by place */
    TableCut cut;                    /* a place's stages are consecutive */
    int64_t max_batch;               /* on these stages; UNLIMITED_BATCH if nothing grows */
    bool orders_tried;
    /* Where a smaller batch allows a faster cut: the fastest one's batch and gain. Else 0. */
    int64_t fastest_batch;
    double fastest_speedup;
} TablePlan;

/* `stages` is 0 to let the planner choose. With a `batch` other than 0, the stages need to hold
 * only that many items. STATUS_NO_FIT says how much memory is missing. */
bool table_plan_make(const CostTable *table, const Machine *machine, int stages, int64_t batch,
                     TablePlan *plan, Error *error);

/* The sum of a stage's layers. It has no name. */
TableLayer table_stage_total(const CostTable *table, const TableCut *cut, int stage);

static inline int table_stage_first(const TableCut *cut, int stage) {
    return stage ? cut->ends[stage - 1] : 0;
}
