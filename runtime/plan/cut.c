#include "runtime/plan/cut.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "partition/search.h"
#include "runtime/plan/assess.h"
#include "runtime/plan/batch.h"
#include "runtime/plan/budget.h"

/* For latency, a batch may grow until it takes this much longer than one request alone. */
#define TOLERABLE_SLOWDOWN 1.25

typedef struct {
    const Site *site;
    bool layers_given;
    PartitionHost hosts[MAX_STAGES];
    int host_count;
    LayerCost *costs; /* [host][layer] */
    double *seconds;  /* [layer] */
    size_t *bytes;    /* [layer] */
    Error *error;
} Cutter;

static void describe_hosts(Cutter *cutter, const Replica *replica) {
    const Site *site = cutter->site;
    const Program *program = site->input.program;
    cutter->host_count = 0;
    for (int s = 0; s < replica->stage_count; s += cutter->hosts[cutter->host_count++].stages) {
        const PlanStage *stage = &replica->stages[s];
        const Share *share = &site->shares[stage->place];
        LayerCost *costs = cutter->costs + (size_t)cutter->host_count * program->layer_count;
        size_t shared_bytes = layout_layer_bytes(program, &replica->limits, &stage->target,
                                                 replica->stage_count > 1, cutter->bytes);
        cost_layer_seconds(program, &replica->limits, &replica->workload, stage->target.dtype,
                           &share->rates, cutter->seconds);
        for (int layer = 0; layer < program->layer_count; layer++)
            costs[layer] =
                (LayerCost){cutter->bytes[layer], cutter->seconds[layer] * share->sharers};
        int stages = 1;
        while (s + stages < replica->stage_count && stage[stages].place == stage->place)
            stages++;
        size_t reserve_bytes = budget_reserve_bytes(site->input.machine, replica, stage->place);
        cutter->hosts[cutter->host_count] = (PartitionHost){
            share->capacity_bytes, stages * shared_bytes + reserve_bytes, stages, costs};
    }
}

static bool cut_chain(Cutter *cutter, Replica *replica) {
    const PlanInput *input = &cutter->site->input;
    PartitionGoal goal =
        input->objective == OBJECTIVE_LATENCY ? PARTITION_SUM : PARTITION_BOTTLENECK;
    PartitionScore score;
    int ends[MAX_STAGES];
    describe_hosts(cutter, replica);
    if (!partition_search(cutter->hosts, cutter->host_count, input->program->layer_count, goal,
                          ends, &score, cutter->error))
        return false;
    for (int s = 0; s < replica->stage_count; s++)
        replica->stages[s].layers = layers_of_chain(input->program, s ? ends[s - 1] : 0, ends[s]);
    return assess_replica(cutter->site, replica, cutter->error);
}

/* Takes separate cuts of the encoder and the decoder where they beat the chain's, or alone fit. */
static bool try_split(Cutter *cutter, Replica *chain) {
    const Program *program = cutter->site->input.program;
    int border = program->description.encoder.layers, ends[MAX_STAGES][2];
    bool for_speed =
        cutter->site->input.objective == OBJECTIVE_THROUGHPUT && chain->worker_count > 1;
    if (!border || !(for_speed || chain->shortfall_bytes) ||
        cutter->host_count != chain->stage_count)
        return true;
    double seconds;
    if (!partition_split(cutter->hosts, cutter->host_count, border, program->layer_count, INFINITY,
                         ends, &seconds, cutter->error))
        return false;
    Replica split = *chain;
    for (int s = 0; s < split.stage_count; s++) {
        if (isinf(seconds) || (s ? !memcmp(ends[s], ends[s - 1], sizeof ends[s])
                                 : ends[s][0] == 0 && ends[s][1] == border))
            return true; /* a group without that place is tried by itself */
        split.stages[s].layers = (LayerSet){
            {{s ? ends[s - 1][0] : 0, ends[s][0]}, {s ? ends[s - 1][1] : border, ends[s][1]}}};
    }
    if (!assess_replica(cutter->site, &split, cutter->error))
        return false;
    if (chain->shortfall_bytes || split.tokens_per_second > chain->tokens_per_second)
        *chain = split;
    return true;
}

static bool try_batch(Cutter *cutter, int batch, Replica *replica) {
    batch_set(cutter->site, batch, replica);
    if (cutter->layers_given)
        return assess_replica(cutter->site, replica, cutter->error);
    return cut_chain(cutter, replica) && try_split(cutter, replica);
}

static bool grow_for_latency(Cutter *cutter, Replica *best) {
    double limit_seconds = assess_batch_seconds(best) * TOLERABLE_SLOWDOWN;
    Replica trial = *best;
    for (int batch = 1; batch < batch_count(cutter->site, best); batch++) {
        batch_set(cutter->site, batch, &trial);
        if (!assess_replica(cutter->site, &trial, cutter->error))
            return false;
        if (trial.shortfall_bytes || assess_batch_seconds(&trial) > limit_seconds)
            break;
        *best = trial;
    }
    return true;
}

/* Starts from the largest batch that fits. Smaller ones can be faster, since they leave more room
 * to balance the stages, and are preferred while they are nearly as fast. */
static bool grow_for_throughput(Cutter *cutter, Replica *best) {
    Replica trial = *best;
    int fits = 0;
    for (int too_large = batch_count(cutter->site, best), batch = too_large - 1; batch > fits;
         batch = (fits + too_large) / 2) {
        if (!try_batch(cutter, batch, &trial))
            return false;
        *(trial.shortfall_bytes ? &too_large : &fits) = batch;
        if (!trial.shortfall_bytes)
            *best = trial;
    }
    for (double fastest = best->tokens_per_second; fits-- > 0;) {
        if (!try_batch(cutter, fits, &trial))
            return false;
        fastest = fmax(fastest, trial.tokens_per_second);
        if (trial.tokens_per_second * WORTHWHILE_SPEEDUP >= fastest)
            *best = trial;
        else if (!site_is_small(cutter->site))
            break;
    }
    return true;
}

static bool choose_batch(Cutter *cutter, Replica *replica) {
    if (!try_batch(cutter, 0, replica))
        return false;
    bool for_latency = cutter->site->input.objective == OBJECTIVE_LATENCY;
    return replica->shortfall_bytes ||
           (for_latency ? grow_for_latency(cutter, replica) : grow_for_throughput(cutter, replica));
}

static void lay_out_stages(const Site *site, const Group *order, Replica *replica) {
    int stages = MAX(site->input.stages, order->count);
    *replica = (Replica){0};
    for (int s = 0; s < stages; s++)
        site_add_stage(site, order->places[s * order->count / stages], replica);
}

/* Replaces *best if the places do clearly better in this order. */
static bool try_order(Cutter *cutter, const Group *order, Replica *best) {
    Replica trial;
    lay_out_stages(cutter->site, order, &trial);
    if (!choose_batch(cutter, &trial))
        return false;
    double gain = cutter->site->input.objective == OBJECTIVE_LATENCY
                      ? best->latency_seconds / trial.latency_seconds
                      : trial.tokens_per_second / best->tokens_per_second;
    if (trial.shortfall_bytes < best->shortfall_bytes || (!trial.shortfall_bytes && gain > 1.001))
        *best = trial;
    return true;
}

/* Searches every order for the chain of layers from `first`, at the batch size of *best. Places
 * that it leaves out go in front if they may still be of use. */
static bool try_searched_order(Cutter *cutter, const Group *group, int first, Replica *best) {
    const Site *site = cutter->site;
    const Program *program = site->input.program;
    Replica probe;
    lay_out_stages(site, group, &probe);
    batch_set(site, batch_within(site, &probe, best->workload.requests * probe.worker_count),
              &probe);
    describe_hosts(cutter, &probe);
    int count = group->count, layers = program->layer_count - first, ends[MAX_STAGES];
    double links[MAX_ORDERED_HOSTS * MAX_ORDERED_HOSTS];
    for (int from = 0; from < count; from++) {
        cutter->hosts[from].layers += first;
        cutter->hosts[from].stages = 1;
        for (int to = 0; to < count; to++) {
            LinkCost link = machine_link(site->input.machine, site_place(site, group->places[from]),
                                         site_place(site, group->places[to]));
            links[from * count + to] =
                cost_link_seconds(program, &probe.limits, &probe.workload, STACK_DECODER, &link);
        }
    }
    /* The given order bounds the search, unless one of its links may be what holds it back. */
    PartitionScore given = {1};
    PartitionOrder found;
    if (layers >= count && !partition_search(cutter->hosts, count, layers, PARTITION_BOTTLENECK,
                                             ends, &given, cutter->error))
        return false;
    for (int from = 0; from + 1 < count; from++)
        given.seconds = fmax(given.seconds, links[from * count + from + 1]);
    if (!partition_order(cutter->hosts, count, layers, links, count,
                         given.shortfall_bytes ? INFINITY : given.seconds, &found, cutter->error))
        return false;
    Group order = {0};
    for (int host = 0; (first || site->input.stages) && host < count; host++) {
        bool chosen = false;
        for (int i = 0; i < found.count; i++)
            chosen |= found.hosts[i] == host;
        if (!chosen)
            order.places[order.count++] = group->places[host];
    }
    for (int i = 0; i < found.count; i++)
        order.places[order.count++] = group->places[found.hosts[i]];
    return !found.count || try_order(cutter, &order, best);
}

static bool try_every_order(Cutter *cutter, Group order, int fixed, Replica *best) {
    if (fixed == order.count)
        return try_order(cutter, &order, best);
    /* Parts of one device are always in one group, so only here can one of them be left out. */
    Group head = order;
    head.count = fixed;
    if (fixed && !cutter->site->input.stages &&
        cutter->site->shares[order.places[fixed]].sharers > 1 && !try_order(cutter, &head, best))
        return false;
    for (int i = fixed; i < order.count; i++) {
        int place = order.places[i];
        order.places[i] = order.places[fixed];
        order.places[fixed] = place;
        if (!try_every_order(cutter, order, fixed + 1, best))
            return false;
    }
    return true;
}

/* For latency only the head's place matters much: it is the one layer unlike the others. */
static bool try_each_last(Cutter *cutter, Group order, Replica *best) {
    for (int turn = 1; turn < order.count; turn++) {
        int first = order.places[0];
        memmove(order.places, order.places + 1, (order.count - 1) * sizeof first);
        order.places[order.count - 1] = first;
        if (!try_order(cutter, &order, best))
            return false;
    }
    return true;
}

bool cut_best_replica(const Site *site, const Group *group, Replica *replica, Error *error) {
    const Program *program = site->input.program;
    int layers = program->layer_count, border = program->description.encoder.layers;
    AUTO_FREE LayerCost *costs = memory_alloc(group->count, layers * sizeof *costs, error);
    AUTO_FREE double *seconds = memory_alloc(layers, sizeof *seconds, error);
    AUTO_FREE size_t *bytes = memory_alloc(layers, sizeof *bytes, error);
    Cutter cutter = {site, .costs = costs, .seconds = seconds, .bytes = bytes, .error = error};
    lay_out_stages(site, group, replica);
    if (!costs || !seconds || !bytes || !choose_batch(&cutter, replica))
        return false;
    if (group->count == 1 || group->count > MAX_ORDERED_HOSTS)
        return true;
    if (site_is_small(site))
        return try_every_order(&cutter, *group, 0, replica);
    if (site->input.objective == OBJECTIVE_LATENCY)
        return try_each_last(&cutter, *group, replica);
    return try_searched_order(&cutter, group, 0, replica) &&
           (!border || replica->shortfall_bytes ||
            try_searched_order(&cutter, group, border, replica));
}

bool cut_best_batch(const Site *site, Replica *replica, Error *error) {
    return choose_batch(&(Cutter){site, .layers_given = true, .error = error}, replica);
}
