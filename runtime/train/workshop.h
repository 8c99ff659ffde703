/* A training plan's stages and threads, which carry out orders. An order is flat, and every worker
 * gets it; what is too large for it lies in the Exchange. */
#pragma once

#include "runtime/execute/crew.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/playback.h"
#include "runtime/train/slots.h"

typedef enum {
    ORDER_LOAD,
    ORDER_REHEARSE, /* a round's new shapes, to no effect and without transfers */
    ORDER_ROUND,
    ORDER_SUM, /* gives every replica the sum of all their gradients */
    ORDER_MEASURE,
    ORDER_STEP,
    ORDER_DISCARD,
    ORDER_READ, /* from the first replica */
    ORDER_WRITE,
} OrderKind;

typedef struct {
    OrderKind kind;
    union {
        uint64_t seed; /* ORDER_LOAD */
        struct {
            Purpose purpose;
            int32_t counts[MAX_STAGES]; /* micro-batches of each replica */
        } round;
        float scale;   /* ORDER_MEASURE */
        AdamRule rule; /* ORDER_STEP */
        SlotRows rows;
    };
} Order;

/* Host memory. The first three are pinned. */
typedef struct {
    char *messages;   /* [replica][round], for a round */
    RowLoss *losses;  /* [replica][round][target rows], from a round */
    Squares *squares; /* [stage] */
    float *values;    /* the caller's, for ORDER_READ and ORDER_WRITE */
} Exchange;

typedef struct {
    const Trainee *trainee;
    const Machine *machine;
    const TrainPlan *plan;
    const WeightSource *weights;
    Fabric fabric;
    Crew *crew;
    Fence *fences[MAX_STAGES]; /* by worker */
    TrainStageMemory stages[MAX_STAGES];
    Order order;
    Exchange exchange;
    float *own_values; /* a follower's Exchange.values */
    size_t own_value_bytes;
    bool *rehearsed; /* [replica][side][workshop_shapes] */
    LoadProgress progress;
    /* For the watch on links: workers that wait for no transfer, and how often that changed. */
    atomic_int busy_workers;
    atomic_uint changes;
} Workshop;

/* Opens the devices and links. workshop_close is due even if this fails. */
bool workshop_open(Workshop *shop, const Trainee *trainee, const Machine *machine,
                   const TrainPlan *plan, Error *error);
void workshop_close(Workshop *shop);

/* As trainer_load. On a follower, rank 0's seed replaces `seed`. */
bool workshop_load(Workshop *shop, const TrainPlan *plan, const WeightSource *weights,
                   uint64_t seed, const Reporter *reporter, Error *error);

/* Waits until every device has done its part. On a follower, rank 0's order replaces `order`. */
bool workshop_carry_out(Workshop *shop, const Order *order, Error *error);

static inline MicroBatch *workshop_message(const Workshop *shop, int replica, int item) {
    const TrainLimits *limits = &shop->plan->limits;
    return (MicroBatch *)(shop->exchange.messages +
                          ((size_t)replica * limits->round + item) * micro_batch_bytes(limits));
}

static inline RowLoss *workshop_losses(const Workshop *shop, int replica, int item) {
    const TrainLimits *limits = &shop->plan->limits;
    return shop->exchange.losses +
           ((size_t)replica * limits->round + item) * limits->rows[SIDE_TARGET];
}

/* Numbers of rows count as one shape if they round up to the same multiple of TRAIN_SHAPE_ROWS. */
static inline size_t workshop_shapes(const Workshop *shop) {
    const int *rows = shop->plan->limits.rows;
    return (rows[SIDE_SOURCE] + rows[SIDE_TARGET]) / TRAIN_SHAPE_ROWS + 2;
}

/* The rest is for the workers' own threads. */

/* Waits for the worker's device, or for a failure elsewhere. */
bool workshop_finish(Workshop *shop, int worker, Error *error);

static inline void workshop_count_busy(Workshop *shop, int change) {
    shop->busy_workers += change;
    shop->changes++;
}

/* Links that can hang, and whose pending transfers forbid loading a library's code. */
static inline bool workshop_uses_nccl(const Workshop *shop) {
    return fabric_uses_nccl(&shop->fabric);
}
