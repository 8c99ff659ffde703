#include "runtime/plan/given.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/plan/assess.h"
#include "runtime/plan/batch.h"
#include "runtime/plan/cut.h"

typedef struct {
    const Site *site;
    Plan *plan;
    int next[STACK_COUNT];  /* the layer that each stack goes on with */
    int owners[MAX_STAGES]; /* by device: its replica, counted from 1 */
    Error *error;
} Reading;

bool given_check_stages(int stages, const Program *program, Error *error) {
    return stages <= program->layer_count ||
           error_set(error, STATUS_INVALID,
                     "%d stages are too many: with its head, the model has %d layers", stages,
                     program->layer_count);
}

bool given_has_layers(const Machine *machine) {
    for (int i = 0; i < machine->choices.count; i++)
        if (machine->choices.items[i].layers[0])
            return true;
    return false;
}

static void begin_replica(Reading *reading) {
    reading->next[STACK_ENCODER] = 0;
    reading->next[STACK_DECODER] = reading->site->input.program->description.encoder.layers;
}

static bool expected(const Reading *reading, int layer, const char *problem) {
    char name[32];
    program_layer_name(reading->site->input.program, layer, name);
    return error_set(reading->error, STATUS_INVALID, "%s %s", name, problem);
}

/* The head need not be on the last stage: stages of encoder layers alone may follow it. */
static int first_unplaced(const Reading *reading) {
    int encoder_layers = reading->site->input.program->description.encoder.layers;
    return reading
        ->next[reading->next[STACK_ENCODER] < encoder_layers ? STACK_ENCODER : STACK_DECODER];
}

/* A real GPU has less free than the empty card that a plan may have been saved for. */
static bool replaces_a_card(const Site *site, const Replica *replica) {
    for (int s = 0; s < replica->stage_count; s++) {
        const Place *place = site_place(site, replica->stages[s].place);
        if (place->choice->has_card && !place->assumed)
            return true;
    }
    return false;
}

static bool end_replica(Reading *reading, Replica *replica, int requests) {
    const Site *site = reading->site;
    if (site->input.stages && site->input.stages != replica->stage_count)
        return error_set(reading->error, STATUS_INVALID,
                         "the layers make %d stages, but `stages` is %d", replica->stage_count,
                         site->input.stages);
    reading->plan->replica_count++;
    begin_replica(reading);
    if (!requests)
        return cut_best_batch(site, replica, reading->error);
    if (replaces_a_card(site, replica))
        return assess_largest_batch(site, requests, replica, reading->error);
    batch_set(site, batch_within(site, replica, requests), replica);
    return assess_replica(site, replica, reading->error);
}

static bool read_stage(Reading *reading, int place, const char *text) {
    const Program *program = reading->site->input.program;
    Replica *replica = &reading->plan->replicas[reading->plan->replica_count];
    int *owner = &reading->owners[reading->site->shares[place].device];
    if (*owner && *owner != reading->plan->replica_count + 1)
        return error_set(reading->error, STATUS_INVALID,
                         "two replicas cannot share a GPU, or a CPU thread");
    *owner = reading->plan->replica_count + 1;
    if (replica->stage_count == MAX_STAGES)
        return error_set(reading->error, STATUS_INVALID, "more than %d stages", MAX_STAGES);
    LayerSet layers;
    if (!layers_parse(program, text, &layers, reading->error))
        return false;
    for (Stack stack = 0; stack < STACK_COUNT; stack++) {
        LayerRange run = layers.stacks[stack];
        if (run.first == run.end)
            continue;
        if (run.first < reading->next[stack])
            return expected(reading, run.first, "is placed twice");
        if (run.first > reading->next[stack])
            return expected(reading, reading->next[stack], "must come next");
        reading->next[stack] = run.end;
    }
    site_add_stage(reading->site, place, replica)->layers = layers;
    int requests = site_place(reading->site, place)->choice->requests;
    return first_unplaced(reading) < program->layer_count ||
           end_replica(reading, replica, requests);
}

static bool read_place(Reading *reading, int place) {
    const DeviceChoice *choice = site_place(reading->site, place)->choice;
    char layers[sizeof choice->layers], *rest = layers;
    int replicas = reading->plan->replica_count;
    if (!choice || !choice->layers[0])
        return error_set(reading->error, STATUS_INVALID, "give layers to every device or to none");
    memcpy(layers, choice->layers, sizeof layers);
    while (rest)
        if (!read_stage(reading, place, strsep(&rest, "/")))
            return false;
    return !choice->requests || reading->plan->replica_count > replicas ||
           error_set(reading->error, STATUS_INVALID,
                     "`requests` belongs to a replica's last device");
}

bool given_make_replicas(const Site *site, Plan *plan, Error *error) {
    const Machine *machine = site->input.machine;
    Reading reading = {site, plan, .error = error};
    plan->replicas = memory_alloc(machine->place_count + 1, sizeof(Replica), error);
    if (!plan->replicas)
        return false;
    begin_replica(&reading);
    for (int p = 0; p < machine->place_count; p++)
        if (!read_place(&reading, p))
            return error_wrap(error, "the layers of device %d (%s)", p + 1,
                              machine->places[p].name);
    if (plan->replicas[plan->replica_count].stage_count)
        return expected(&reading, first_unplaced(&reading), "is on no device");
    for (int r = 0; r < plan->replica_count; r++)
        if (plan->replicas[r].shortfall_bytes)
            return assess_refuse(site, &plan->replicas[r], error);
    return true;
}
