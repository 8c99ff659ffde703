#include "runtime/execute/fabric.h"

#include "kernels/module.h"

Device *fabric_open_device(const Machine *machine, const PlanWorker *worker, Error *error) {
    const Place *place = &machine->places[worker->place];
    if (place->is_gpu)
        return machine->cuda->open(&(DeviceOptions){.index = place->index}, error);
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

static bool connect_stages(Fabric *fabric, const Program *program, const Machine *machine,
                           const Replica *replica, Error *error) {
    const TransportKind *kinds[FABRIC_TRANSPORTS] = {0};
    Link links[FABRIC_TRANSPORTS][MAX_LINKS];
    PlanLink planned[MAX_LINKS];
    int counts[FABRIC_TRANSPORTS] = {0};
    for (int i = 0, count = replica_links(program, replica, planned); i < count; i++) {
        PlanLink link = planned[i];
        const PlanStage *from = &replica->stages[link.from], *to = &replica->stages[link.to];
        const TransportKind *kind = fabric_transport_kind(machine, &machine->places[from->place],
                                                          &machine->places[to->place], error);
        if (!kind)
            return false;
        int transport = kind == &local_transport ? FABRIC_LOCAL : FABRIC_NCCL;
        kinds[transport] = kind;
        fabric->hops[link.from][link.to].transport = transport;
        fabric->hops[link.from][link.to].link = counts[transport];
        links[transport][counts[transport]++] =
            (Link){fabric->devices[from->worker], fabric->devices[to->worker]};
    }
    for (int t = 0; t < FABRIC_TRANSPORTS; t++) {
        if (!kinds[t])
            continue;
        TransportSetup setup = {links[t], counts[t], replica->limits.lanes,
                                layout_stream_bytes(program, replica->limits.step_rows)};
        fabric->transports[t] = kinds[t]->create(&setup, error);
        if (!fabric->transports[t])
            return false;
    }
    return true;
}

bool fabric_open(Fabric *fabric, const Program *program, const Machine *machine,
                 const Replica *replica, Error *error) {
    *fabric = (Fabric){0};
    for (; fabric->device_count < replica->worker_count; fabric->device_count++) {
        Device *device =
            fabric_open_device(machine, &replica->workers[fabric->device_count], error);
        if (!device)
            return false;
        fabric->devices[fabric->device_count] = device;
    }
    return connect_stages(fabric, program, machine, replica, error);
}

void fabric_disconnect(Fabric *fabric) {
    Error ignored;
    for (int i = 0; i < fabric->device_count; i++)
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
        device->backend->close(device);
    }
}

bool fabric_send(Fabric *fabric, PlanLink link, int lane, const void *buffer, size_t bytes,
                 Error *error) {
    Transport *transport = fabric->transports[fabric->hops[link.from][link.to].transport];
    Transfer transfer = {fabric->hops[link.from][link.to].link, lane, bytes};
    return transport->kind->send(transport, &transfer, buffer, error);
}

bool fabric_receive(Fabric *fabric, PlanLink link, int lane, void *buffer, size_t bytes,
                    Error *error) {
    Transport *transport = fabric->transports[fabric->hops[link.from][link.to].transport];
    Transfer transfer = {fabric->hops[link.from][link.to].link, lane, bytes};
    return transport->kind->receive(transport, &transfer, buffer, error);
}

bool fabric_check(Fabric *fabric, Error *error) {
    for (int i = 0; i < fabric->device_count; i++)
        if (!fabric->devices[i]->backend->check(fabric->devices[i], error))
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
