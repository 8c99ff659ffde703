#include "runtime/train/rounds.h"

#include <sys/param.h>

#include "base/memory.h"
#include "runtime/train/dealer.h"

static bool within(const int32_t *tokens, int count, int least, int vocabulary) {
    for (int i = 0; i < count; i++)
        if (tokens[i] < least || tokens[i] >= vocabulary)
            return false;
    return true;
}

/* Kernels trust what they are given. */
static bool check_example(const Workshop *shop, const Example *example, Error *error) {
    int vocabulary = shop->trainee->program->description.vocabulary;
    bool known = within(example->targets, example->counts[SIDE_TARGET], NO_TARGET, vocabulary);
    for (Side side = 0; side < SIDES; side++) {
        int count = example->counts[side], most = shop->plan->limits.longest[side];
        if (count > most || count < (most > 0))
            return error_set(error, STATUS_INVALID,
                             "an example has %d tokens, but the plan is for 1 to %d", count, most);
        known = known && within(example->tokens[side], count, 0, vocabulary);
    }
    return known ||
           error_set(error, STATUS_INVALID,
                     "an example has a token outside the model's vocabulary of %d", vocabulary);
}

typedef struct {
    Workshop *shop;
    const Batch *batch;
    const Example **chosen; /* [limits.examples] */
    uint64_t *keys;         /* likewise */
    Dealer dealers[MAX_STAGES];
    int scored[MAX_STAGES]; /* each replica's first example without a score */
} Rounds;

/* Returns how many micro-batches the replica got. */
static int deal(Rounds *rounds, int replica) {
    const Workshop *shop = rounds->shop;
    const TrainLimits *limits = &shop->plan->limits;
    Dealer *dealer = &rounds->dealers[replica];
    int item = 0;
    for (; item < limits->round && dealer->left_examples; item++) {
        int first = dealer->next, count = dealer_take(dealer, limits);
        for (int i = 0, index = first; i < count; i++, index += dealer->stride) {
            rounds->chosen[i] = &rounds->batch->examples[index];
            rounds->keys[i] = random_bits(rounds->batch->seed, index);
        }
        micro_batch_pack(&shop->trainee->program->description, limits, rounds->chosen, rounds->keys,
                         count, workshop_message(shop, replica, item));
    }
    return item;
}

/* Whether any of the replica's micro-batches has a shape that is new to it. */
static bool mark_new_shapes(const Workshop *shop, int replica, int count) {
    bool any = false;
    for (int item = 0; item < count; item++) {
        MicroBatch *batch = workshop_message(shop, replica, item);
        for (Side side = 0; side < SIDES; side++) {
            bool *seen = &shop->rehearsed[(replica * SIDES + side) * workshop_shapes(shop) +
                                          howmany(batch->rows[side], TRAIN_SHAPE_ROWS)];
            batch->is_new_shape |= !*seen;
            *seen = true;
        }
        any |= batch->is_new_shape;
    }
    return any;
}

static void score(Rounds *rounds, int replica, int item, ExampleScore *scores) {
    const RowLoss *row = workshop_losses(rounds->shop, replica, item);
    int *index = &rounds->scored[replica];
    for (int i = workshop_message(rounds->shop, replica, item)->examples; i--;) {
        ExampleScore *own = &scores[*index];
        *own = (ExampleScore){0};
        for (int left = rounds->batch->examples[*index].counts[SIDE_TARGET]; left--; row++)
            *own = (ExampleScore){own->loss_sum + row->loss, row->best};
        *index += rounds->dealers[replica].stride;
    }
}

static bool run_round(Rounds *rounds, Purpose purpose, ExampleScore *scores, bool *more,
                      Error *error) {
    Workshop *shop = rounds->shop;
    int replicas = shop->plan->replica_count;
    Order order = {ORDER_REHEARSE, .round.purpose = purpose};
    bool rehearses = false;
    *more = false;
    for (int replica = 0; replica < replicas; replica++) {
        order.round.counts[replica] = deal(rounds, replica);
        rehearses |= mark_new_shapes(shop, replica, order.round.counts[replica]);
        *more |= rounds->dealers[replica].left_examples > 0;
    }
    if (rehearses && workshop_uses_nccl(shop) && !workshop_carry_out(shop, &order, error))
        return false;
    order.kind = ORDER_ROUND;
    if (!workshop_carry_out(shop, &order, error))
        return false;
    for (int replica = 0; replica < replicas; replica++)
        for (int item = 0; item < order.round.counts[replica]; item++)
            score(rounds, replica, item, scores);
    return true;
}

bool rounds_run(Workshop *shop, const Batch *batch, Purpose purpose, ExampleScore *scores,
                Error *error) {
    for (int i = 0; i < batch->count; i++)
        if (!check_example(shop, &batch->examples[i], error))
            return false;
    const TrainPlan *plan = shop->plan;
    AUTO_FREE const Example **chosen = memory_alloc(plan->limits.examples, sizeof(void *), error);
    AUTO_FREE uint64_t *keys = memory_alloc(plan->limits.examples, sizeof *keys, error);
    Rounds rounds = {shop, batch, chosen, keys};
    for (int replica = 0; replica < plan->replica_count; replica++) {
        rounds.dealers[replica] =
            dealer_start(batch->examples, batch->count, replica, plan->replica_count);
        rounds.scored[replica] = replica;
    }
    bool ok = chosen && keys;
    for (bool more = true; ok && more;)
        ok = run_round(&rounds, purpose, scores, &more, error);
    return ok;
}
