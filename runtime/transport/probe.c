/* A link can connect and still hang or corrupt data, as PCIe peer-to-peer does behind an IOMMU. */
#include <string.h>

#include "base/memory.h"
#include "runtime/transport/transport.h"

enum { PROBE_BYTES = 1 << 20, DEADLINE_MS = 5000, CHECK_EVERY_MS = 50 };

typedef struct {
    Device *device;
    uint64_t *host;
    void *buffer;
} End;

/* The seed differs between the ends, so that a transfer that never happens shows. */
static bool end_fill(End *end, uint64_t seed, Error *error) {
    const Backend *backend = end->device->backend;
    end->host = backend->alloc_host(end->device, PROBE_BYTES, error);
    end->buffer = end->host ? backend->alloc(end->device, PROBE_BYTES, error) : NULL;
    if (!end->buffer)
        return false;
    for (size_t i = 0; i < PROBE_BYTES / sizeof *end->host; i++)
        end->host[i] = random_bits(seed, i);
    return backend->upload(end->device, end->buffer, end->host, PROBE_BYTES, error) &&
           backend->finish(end->device, error);
}

static void end_release(End *end) {
    const Backend *backend = end->device->backend;
    Error ignored;
    backend->finish(end->device, &ignored);
    if (end->buffer)
        backend->release(end->device, end->buffer, PROBE_BYTES);
    if (end->host)
        backend->release_host(end->device, end->host);
}

static bool await(Transport *transport, Device *device, Fence *fence, Error *error) {
    for (int waited_ms = 0; waited_ms < DEADLINE_MS; waited_ms += CHECK_EVERY_MS) {
        bool reached = false;
        if (!device->backend->wait_fence(device, fence, CHECK_EVERY_MS, &reached, error) ||
            !transport->kind->check(transport, error))
            return false;
        if (reached)
            return true;
    }
    return error_set(error, STATUS_FAILED, "nothing arrived within %d s", DEADLINE_MS / 1000);
}

static bool deliver(const TransportKind *kind, End *from, End *to, Fence *fence, Error *error) {
    Link link = {from->device, to->device};
    TransportSetup setup = {.links = &link, .link_count = 1, .lanes = 1, .max_bytes = PROBE_BYTES};
    Transport *transport = kind->create(&setup, error);
    if (!transport)
        return false;
    const Backend *backend = to->device->backend;
    Transfer transfer = {.bytes = PROBE_BYTES};
    bool delivered = kind->send(transport, &transfer, from->buffer, error) &&
                     kind->receive(transport, &transfer, to->buffer, error) &&
                     backend->download(to->device, to->host, to->buffer, PROBE_BYTES, error) &&
                     backend->record_fence(to->device, fence, error) &&
                     await(transport, to->device, fence, error);
    if (!delivered)
        kind->abort(transport);
    kind->destroy(transport);
    return delivered;
}

bool transport_probe(const TransportKind *kind, Link link, Error *error) {
    End from = {.device = link.from}, to = {.device = link.to};
    Fence *fence = link.to->backend->create_fence(link.to, error);
    bool ok = fence && end_fill(&from, 1, error) && end_fill(&to, 2, error) &&
              deliver(kind, &from, &to, fence, error);
    if (ok && memcmp(from.host, to.host, PROBE_BYTES) != 0)
        ok = error_set(error, STATUS_FAILED, "the data arrived damaged");
    end_release(&from);
    end_release(&to);
    if (fence)
        link.to->backend->destroy_fence(link.to, fence);
    return ok || error_wrap(error, "%s transfer from %s:%d to %s:%d", kind->name,
                            link.from->backend->name, link.from->index, link.to->backend->name,
                            link.to->index);
}
