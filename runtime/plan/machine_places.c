/* Finds a machine's places, and varies them to see what would fit. */
#include <stdio.h>
#include <sys/param.h>

#include "kernels/module.h"
#include "runtime/plan/deal.h"
#include "runtime/plan/machine.h"

static bool survey(const Options *options, bool wants_gpus, Machine *machine, int *gpu_count,
                   Error *error) {
    int threads = (int)options_number(options, OPTION_THREADS, 0);
    *gpu_count = 0;
    if (ranks_count() > 1) {
        if (!cluster_survey(machine, (SurveyRequest){wants_gpus, threads, machine->transport},
                            error))
            return false;
        *gpu_count = machine->cluster->gpu_count;
        return true;
    }
    if ((wants_gpus && !module_find_gpus(&machine->cuda, gpu_count, error)) ||
        !topology_discover(&machine->host, *gpu_count > 0, error))
        return false;
    machine->threads = threads ? threads : machine->host.cores;
    return true;
}

static bool choose_devices(const Options *options, Machine *machine, DeviceList *list,
                           int *gpu_count, Error *error) {
    const char *text = options->texts[OPTION_DEVICES];
    if (text && !device_list_parse(text, list, error))
        return false;
    bool wants_gpus = !text;
    for (int i = 0; i < list->count; i++)
        wants_gpus |= list->items[i].index != NO_GPU_INDEX;
    if (!survey(options, wants_gpus, machine, gpu_count, error))
        return false;
    for (int i = 0; !text && i < MIN(MAX(*gpu_count, 1), MAX_STAGES); i++)
        list->items[list->count++] = (DeviceChoice){*gpu_count > 0, *gpu_count ? i : NO_GPU_INDEX};
    return deal_devices(machine->cluster, list, error);
}

static void name_cpu(const Machine *machine, Place *place) {
    snprintf(place->name, sizeof place->name, machine->cluster ? "cpu:%d" : "cpu", place->rank);
}

static bool name_gpu(const Machine *machine, int gpu_count, bool may_assume, Place *place,
                     Error *error) {
    const DeviceChoice *choice = place->choice;
    if (choice->index == NO_GPU_INDEX)
        snprintf(place->name, sizeof place->name, "%.31s", choice->card.name);
    else
        snprintf(place->name, sizeof place->name, "cuda:%d", choice->index);
    if (choice->index != NO_GPU_INDEX && choice->index < gpu_count)
        return true;
    place->assumed = true;
    place->gpu = choice->card;
    if (choice->has_card && may_assume)
        return true;
    if (choice->index == NO_GPU_INDEX)
        return error_set(error, STATUS_INVALID,
                         "\"%s\" names a card, which only `plan` takes; name a GPU as cuda:N",
                         place->name);
    return error_set(error, STATUS_INVALID, "%s is not present: %s %d GPU%s; %s", place->name,
                     machine->cluster ? "the ranks together have" : "this machine has", gpu_count,
                     gpu_count == 1 ? "" : "s",
                     may_assume ? "to plan for absent cards, name them as in --devices t4,t4"
                                : "choose others with --devices");
}

/* Until they are measured. */
static void estimate_rates(const Machine *machine, Place *place) {
    int threads = machine_threads(machine, place->rank);
    place->rates = place->is_gpu ? (Rates){place->gpu.flops_per_second[place->dtype],
                                           place->gpu.bytes_per_second, 3e-6}
                                 : (Rates){100e9 * threads, 12e9 * threads, 2e-6};
}

static bool choose_dtype(const Options *options, bool any_gpu, Place *place, Error *error) {
    Dtype wanted = (Dtype)options_number(options, OPTION_DTYPE, any_gpu ? DTYPE_F16 : DTYPE_F32);
    place->dtype = any_gpu ? place_dtype(place, wanted) : wanted;
    if (place_runs(place, place->dtype))
        return true;
    return error_set(error, STATUS_INVALID, "%s cannot run %s; use --dtype %s", place->name,
                     dtype_name(place->dtype), place->is_gpu ? "f16" : "f32, bf16 or int8");
}

static bool list_places(Machine *machine, int gpu_count, bool may_assume, Error *error) {
    machine->place_count = machine->choices.count;
    for (int i = 0; i < machine->place_count; i++) {
        const DeviceChoice *choice = &machine->choices.items[i];
        Place *place = &machine->places[i];
        *place = (Place){.rank = choice->rank,
                         .is_gpu = choice->is_gpu,
                         .index = choice->index,
                         .cap_bytes = choice->cap_bytes,
                         .choice = choice};
        name_cpu(machine, place);
        if (place->is_gpu && !name_gpu(machine, gpu_count, may_assume, place, error))
            return false;
        if (!place->is_gpu && machine->host.recorded && !may_assume)
            return error_set(
                error, STATUS_INVALID,
                "HWLOC_XMLFILE describes another machine's memory, so only `plan` can use it");
    }
    return true;
}

bool machine_discover(const Options *options, bool may_assume, Machine *machine, Error *error) {
    *machine =
        (Machine){.transport = (TransportChoice)options_number(options, OPTION_TRANSPORT, 0)};
    int gpu_count;
    if (!choose_devices(options, machine, &machine->choices, &gpu_count, error) ||
        !list_places(machine, gpu_count, may_assume, error) || !machine_refresh(machine, error))
        return false;
    bool any_gpu = false;
    for (int i = 0; i < machine->place_count; i++)
        any_gpu |= machine->places[i].is_gpu;
    for (Place *place = machine->places; place < machine->places + machine->place_count; place++) {
        if ((place->is_gpu && !place->assumed &&
             !machine_describe_gpu(machine, place, &place->gpu, error)) ||
            !choose_dtype(options, any_gpu, place, error))
            return false;
        estimate_rates(machine, place);
    }
    return true;
}

void machine_release(Machine *machine) {
    topology_release(&machine->host);
    free(machine->cluster);
    machine->cluster = NULL;
}

bool machine_add_cpu(Machine *machine) {
    if (machine_cpu_places(machine) || machine->place_count == MAX_STAGES)
        return false;
    Place *place = &machine->places[machine->place_count++];
    *place = (Place){.index = NO_GPU_INDEX};
    name_cpu(machine, place);
    place->dtype = place_dtype(place, machine->places[0].dtype);
    estimate_rates(machine, place);
    return true;
}

bool machine_narrow(Machine *machine, Dtype dtype) {
    bool narrower = false;
    for (Place *place = machine->places; place < machine->places + machine->place_count; place++) {
        Dtype runs = place_dtype(place, dtype);
        narrower |= dtype_bytes(runs) < dtype_bytes(place->dtype);
        place->dtype = runs;
    }
    return narrower;
}

bool machine_lift_caps(Machine *machine) {
    bool capped = false;
    for (Place *place = machine->places; place < machine->places + machine->place_count; place++) {
        capped |= place->cap_bytes > 0;
        place->cap_bytes = 0;
    }
    return capped;
}
