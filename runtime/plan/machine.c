/* What a place has and how places are linked, on this rank or as another has reported. */
#include "runtime/plan/machine.h"

#include <math.h>

#include "runtime/plan/cluster.h"

int machine_cpu_places(const Machine *machine) {
    int count = 0;
    for (int p = 0; p < machine->place_count; p++)
        count += !machine->places[p].is_gpu;
    return count;
}

static const PlaceReport *report_of(const Machine *machine, const Place *place) {
    return &machine->cluster->reports[place - machine->places];
}

bool machine_measure_place(const Machine *machine, Place *place, bool refresh, Error *error) {
    if (place->assumed || place->gpu.simulated || place->measured)
        return true;
    bool pins = machine_pins_threads(machine, place->rank);
    DeviceOptions options = place->is_gpu
                                ? (DeviceOptions){.index = machine_gpu_index(machine, place)}
                                : (DeviceOptions){.threads = machine->threads,
                                                  .cpus = pins ? machine->host.cpus : NULL};
    Rates rates;
    place->measured =
        rates_find(place->is_gpu ? machine->cuda : &cpu_backend, &options,
                   place->is_gpu ? place->gpu.name : NULL, place->dtype, refresh, &rates, error);
    if (place->measured)
        place->rates = rates;
    return place->measured || error->status == STATUS_NO_FIT;
}

bool machine_measure(Machine *machine, bool refresh, Error *error) {
    if (machine->cluster && !cluster_report(machine, DUTY_MEASURE, error))
        return false;
    for (Place *place = machine->places; place < machine->places + machine->place_count; place++) {
        const Place *first = machine->places;
        while (!machine_same_device(first, place))
            first++;
        if (first != place) {
            place->rates = first->rates;
            place->measured = first->measured;
        } else if (machine->cluster) {
            place->rates = report_of(machine, place)->rates;
            place->measured = report_of(machine, place)->measured;
        } else if (!machine_measure_place(machine, place, refresh, error)) {
            return false;
        }
    }
    return true;
}

bool machine_describe_gpu(const Machine *machine, const Place *place, GpuInfo *now, Error *error) {
    if (place->rank == ranks_own())
        return machine->cuda->describe_gpu(machine_gpu_index(machine, place), now, error);
    *now = report_of(machine, place)->gpu;
    return true;
}

bool machine_refresh(const Machine *machine, Error *error) {
    return !machine->cluster || cluster_report(machine, DUTY_DESCRIBE, error);
}

int machine_gpu_index(const Machine *machine, const Place *place) {
    return machine->cluster ? machine->cluster->gpus[place->index].index : place->index;
}

int machine_gpu_node(const Machine *machine, const Place *place) {
    return place->rank == ranks_own() ? topology_gpu_node(&machine->host, place->gpu.pci_address)
                                      : report_of(machine, place)->node;
}

int machine_threads(const Machine *machine, int rank) {
    return machine->cluster ? machine->cluster->ranks[rank].threads : machine->threads;
}

int machine_host(const Machine *machine, int rank) {
    return machine->cluster ? machine->cluster->ranks[rank].host : rank;
}

size_t machine_host_bytes(const Machine *machine, int rank) {
    return machine->cluster ? machine->cluster->ranks[rank].available_bytes
                            : machine->host.available_bytes;
}

bool machine_pins_threads(const Machine *machine, int rank) {
    if (machine->cluster)
        return machine->cluster->ranks[rank].pins_threads;
    return machine->host.owns_cores && !machine->host.recorded &&
           machine->threads == machine->host.cores;
}

static const char *address_of(const Place *place) {
    return place->is_gpu ? place->gpu.pci_address : NULL;
}

static LinkCost link_within(const Machine *machine, const Place *from, int to,
                            const char *address) {
    const SharedLink *link =
        from->rank == ranks_own() ? NULL : &report_of(machine, from)->links[to];
    if (link && link->bytes_per_second > 0) /* nobody has reported a place that advice adds */
        return (LinkCost){link->bytes_per_second, link->seconds, link->kind};
    return topology_link(&machine->host, address_of(from), address);
}

LinkCost machine_link(const Machine *machine, const Place *from, const Place *to) {
    if (from->rank != to->rank)
        return machine_rank_link(machine, from->rank, to->rank);
    return link_within(machine, from, (int)(to - machine->places), address_of(to));
}

LinkCost machine_host_link(const Machine *machine, const Place *place) {
    return link_within(machine, place, HOST_MEMORY, NULL);
}

LinkCost machine_rank_link(const Machine *machine, int from, int to) {
    return from == to ? (LinkCost){INFINITY} : machine->cluster->distances.links[from][to];
}

bool machine_same_device(const Place *a, const Place *b) {
    if (!a->is_gpu || !b->is_gpu)
        return a->is_gpu == b->is_gpu && a->rank == b->rank;
    return a == b || (a->index == b->index && a->index != NO_GPU_INDEX);
}

bool machine_same_memory(const Machine *machine, const Place *a, const Place *b) {
    return a->is_gpu || b->is_gpu
               ? machine_same_device(a, b)
               : machine_host(machine, a->rank) == machine_host(machine, b->rank);
}

bool machine_links_by_nccl(const Machine *machine, const Place *from, const Place *to) {
    if (!from->is_gpu || !to->is_gpu)
        return false;
    return machine->transport == TRANSPORT_NCCL ||
           (machine->transport == TRANSPORT_AUTO && !machine_same_device(from, to));
}
