#include "runtime/execute/fabric.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "kernels/module.h"
#include "runtime/execute/nccl_group.h"
#include "runtime/ranks/ranks.h"

const char *const fabric_transport_names[FABRIC_TRANSPORTS] = {"local", "nccl", "mpi"};

Device *fabric_open_device(const Machine *machine, const PlanWorker *worker, Error *error) {
    const Place *place = &machine->places[worker->place];
    if (place->is_gpu)
        return machine->cuda->open(&(DeviceOptions){.index = machine_gpu_index(machine, place)},
                                   error);
    bool pinned = worker->first_core != NOT_PINNED;
    DeviceOptions options = {.threads = worker->threads,
                             .cpus = pinned ? &machine->host.cpus[worker->first_core] : NULL};
    return cpu_backend.open(&options, error);
}

const TransportKind *fabric_transport_kind(const Machine *machine, const Place *from,
                                           const Place *to, Error *error) {
    return machine_links_by_nccl(machine, from, to) ? module_symbol(NCCL_TRANSPORT_SYMBOL, error)
                                                    : &local_transport;
}

static bool connect_transport(Fabric *fabric, const Machine *machine, const Wiring *wiring,
                              int transport, const TransportSetup *setup, Error *error) {
    if (transport == FABRIC_NCCL && machine->cluster)
        return nccl_group_connect(fabric, machine, wiring, setup, error);
    const TransportKind *kind =
        transport == FABRIC_NCCL ? module_symbol(NCCL_TRANSPORT_SYMBOL, error) : &local_transport;
    fabric->transports[transport] = transport == FABRIC_MPI ? mpi_transport.create(setup, error)
                                    : kind ? transport_create_checked(kind, setup, error)
                                           : NULL;
    return fabric->transports[transport];
}

/* Gives the links that are marked for the transport to one object of its kind. */
static bool connect_links(Fabric *fabric, const Machine *machine, const Wiring *wiring,
                          int transport, Error *error) {
    Link links[MAX_HOPS];
    TransportSetup setup = {links, .lanes = wiring->lanes, .max_bytes = wiring->max_bytes,
                            .deadline_ms = fabric->deadline_ms, .host = fabric->host};
    for (Hop *hop = fabric->hops; hop < fabric->hops + fabric->hop_count; hop++) {
        if (hop->transport != transport || (transport == FABRIC_LOCAL && !hop->devices.from))
            continue;
        hop->link = setup.link_count++;
        links[hop->link] = hop->devices;
    }
    return !setup.link_count ||
           connect_transport(fabric, machine, wiring, transport, &setup, error);
}

static int host_transport(const Link *link) {
    return link->from_rank == link->to_rank ? FABRIC_LOCAL : FABRIC_MPI;
}

/* An abort takes down all of a communicator's links, so they all change over. */
static void fall_back(Fabric *fabric, const Error *cause) {
    fabric->nccl_failure = *cause;
    for (Hop *hop = fabric->hops; hop < fabric->hops + fabric->hop_count; hop++) {
        hop->fell_back = hop->transport == FABRIC_NCCL;
        hop->transport = host_transport(&hop->devices);
    }
}

static bool connect_stages(Fabric *fabric, const Machine *machine, const Wiring *wiring,
                           Error *error) {
    fabric->hop_count = wiring->link_count;
    for (int i = 0; i < fabric->hop_count; i++) {
        const WiredStage *from = &wiring->stages[wiring->links[i].from];
        const WiredStage *to = &wiring->stages[wiring->links[i].to];
        const Place *a = &machine->places[from->place], *b = &machine->places[to->place];
        Link link = {fabric->devices[from->worker], fabric->devices[to->worker], a->rank, b->rank};
        fabric->hops[i] =
            (Hop){wiring->links[i], link, a->index, b->index,
                  machine_links_by_nccl(machine, a, b) ? FABRIC_NCCL : host_transport(&link)};
    }
    if (!connect_links(fabric, machine, wiring, FABRIC_NCCL, error)) {
        if (machine->transport == TRANSPORT_NCCL)
            return error_wrap(error, "--transport nccl");
        fall_back(fabric, error);
    }
    /* Ranks start to watch each other with their MPI links, so they must get there together. */
    return connect_links(fabric, machine, wiring, FABRIC_LOCAL, error) &&
           ranks_agree(true, error) && connect_links(fabric, machine, wiring, FABRIC_MPI, error);
}

bool fabric_open(Fabric *fabric, const Machine *machine, const Wiring *wiring, Error *error) {
    *fabric = (Fabric){.host = &machine->host, .device_count = wiring->worker_count};
    if (!transport_read_deadline(&fabric->deadline_ms, error))
        return false;
    for (int w = 0; w < wiring->worker_count; w++) {
        const PlanWorker *worker = &wiring->workers[w];
        if (machine->places[worker->place].rank == ranks_own() &&
            !(fabric->devices[w] = fabric_open_device(machine, worker, error)))
            return false;
    }
    return connect_stages(fabric, machine, wiring, error);
}

void fabric_disconnect(Fabric *fabric) {
    Error ignored;
    for (int i = 0; i < fabric->device_count; i++)
        if (fabric->devices[i])
            fabric->devices[i]->backend->finish(fabric->devices[i], &ignored);
    for (int t = 0; t < FABRIC_TRANSPORTS; t++) {
        if (fabric->transports[t])
            fabric->transports[t]->kind->destroy(fabric->transports[t]);
        fabric->transports[t] = NULL;
    }
}

void fabric_close(Fabric *fabric) {
    fabric_disconnect(fabric);
    while (fabric->device_count) {
        Device *device = fabric->devices[--fabric->device_count];
        if (device)
            device->backend->close(device);
    }
}

void fabric_note_fallbacks(const Fabric *const *fabrics, int count, const Reporter *reporter) {
    const char *cause = NULL;
    char links[512] = "", note[sizeof links + sizeof(Error) + 128];
    for (int p = 0; p < count; p++) {
        const Fabric *fabric = fabrics[p];
        for (const Hop *hop = fabric->hops; hop < fabric->hops + fabric->hop_count; hop++) {
            char link[48];
            snprintf(link, sizeof link, ", cuda:%d -> cuda:%d", hop->from_gpu, hop->to_gpu);
            if (!hop->fell_back || strstr(links, link))
                continue;
            snprintf(links + strlen(links), sizeof links - strlen(links), "%s", link);
            cause = cause ? cause : fabric->nccl_failure.message;
        }
    }
    if (!cause || !reporter->note)
        return;
    snprintf(note, sizeof note, "NCCL does not work here, so %s will go through host memory (%s)",
             links + strlen(", "), cause);
    reporter->note(reporter->user, note);
}

bool fabric_uses_nccl(const Fabric *fabric) {
    for (const Hop *hop = fabric->hops; hop < fabric->hops + fabric->hop_count; hop++)
        if (hop->transport == FABRIC_NCCL)
            return true;
    return false;
}

/* Memory pinned for one GPU serves every device. */
Device *fabric_host_memory_owner(const Fabric *fabric) {
    static Device host = {&cpu_backend}; /* its allocations need nothing more */
    for (int i = 0; i < fabric->device_count; i++)
        if (fabric->devices[i] && fabric->devices[i]->backend != &cpu_backend)
            return fabric->devices[i];
    return &host;
}

const Hop *fabric_hop(const Fabric *fabric, PlanLink link) {
    const Hop *hop = fabric->hops;
    while (hop->stages.from != link.from || hop->stages.to != link.to) {
        hop++;
        assert(hop < fabric->hops + fabric->hop_count);
    }
    return hop;
}

bool fabric_send(Fabric *fabric, PlanLink link, int lane, const void *buffer, size_t bytes,
                 Error *error) {
    const Hop *hop = fabric_hop(fabric, link);
    Transport *transport = fabric->transports[hop->transport];
    return transport->kind->send(transport, &(Transfer){hop->link, lane, bytes}, buffer, error);
}

bool fabric_receive(Fabric *fabric, PlanLink link, int lane, void *buffer, size_t bytes,
                    Error *error) {
    const Hop *hop = fabric_hop(fabric, link);
    Transport *transport = fabric->transports[hop->transport];
    return transport->kind->receive(transport, &(Transfer){hop->link, lane, bytes}, buffer, error);
}

bool fabric_check(Fabric *fabric, Error *error) {
    if (!ranks_check(error))
        return false;
    for (int i = 0; i < fabric->device_count; i++)
        if (fabric->devices[i] && !fabric->devices[i]->backend->check(fabric->devices[i], error))
            return false;
    for (int t = 0; t < FABRIC_TRANSPORTS; t++)
        if (fabric->transports[t] &&
            !fabric->transports[t]->kind->check(fabric->transports[t], error))
            return false;
    return true;
}

void fabric_abort(Fabric *fabric) {
    for (int t = 0; t < FABRIC_TRANSPORTS; t++)
        if (fabric->transports[t])
            fabric->transports[t]->kind->abort(fabric->transports[t]);
}
