/* Links inside one process. Within a device a transfer is one copy. Between devices the sender
 * parks the data in host memory, so neither needs to know the other's back end. */
#include <pthread.h>

#include "base/memory.h"
#include "runtime/transport/transport.h"

typedef struct {
    void *staging;      /* NULL within one device */
    const void *parked; /* what the next receive takes; NULL until it has been sent */
} Mailbox;

typedef struct {
    Transport base;
    Link *links;
    int link_count, lanes;
    Mailbox *mailboxes; /* [link][lane] */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool aborted;
} Local;

/* The end whose host memory the other can use too: only a GPU needs it pinned. */
static Device *staging_owner(Link link) {
    return link.from->backend == &cpu_backend ? link.to : link.from;
}

/* Pinning takes the pages at once, so they come from where the thread is bound. */
void *transport_alloc_near(const Topology *host, Device *device, size_t bytes, Error *error) {
    bool binds = host && device->pci_address[0];
    if (binds)
        topology_bind_near(host, device->pci_address);
    void *memory = device->backend->alloc_host(device, bytes, error);
    if (binds)
        topology_unbind(host);
    return memory;
}

static Mailbox *mailbox_of(Local *local, const Transfer *transfer) {
    return &local->mailboxes[transfer->link * local->lanes + transfer->lane];
}

static void local_destroy(Transport *transport) {
    Local *local = (Local *)transport;
    for (int i = 0; local->mailboxes && i < local->link_count * local->lanes; i++) {
        if (!local->mailboxes[i].staging)
            continue;
        Device *owner = staging_owner(local->links[i / local->lanes]);
        owner->backend->release_host(owner, local->mailboxes[i].staging);
    }
    pthread_cond_destroy(&local->changed);
    pthread_mutex_destroy(&local->lock);
    free(local->mailboxes);
    free(local->links);
    free(local);
}

static bool allocate_links(Local *local, const TransportSetup *setup, Error *error) {
    local->links = memory_alloc(setup->link_count, sizeof(Link), error);
    local->mailboxes = memory_alloc(setup->link_count, setup->lanes * sizeof(Mailbox), error);
    if (!local->links || !local->mailboxes)
        return false;
    for (int i = 0; i < setup->link_count; i++) {
        Link link = local->links[i] = setup->links[i];
        Device *owner = staging_owner(link);
        for (int lane = 0; link.from != link.to && lane < setup->lanes; lane++) {
            Mailbox *mailbox = &local->mailboxes[i * setup->lanes + lane];
            mailbox->staging = transport_alloc_near(setup->host, owner, setup->max_bytes, error);
            if (!mailbox->staging)
                return false;
        }
    }
    return true;
}

static Transport *local_create(const TransportSetup *setup, Error *error) {
    Local *local = memory_alloc(1, sizeof *local, error);
    if (!local)
        return NULL;
    *local = (Local){.base = {&local_transport},
                     .link_count = setup->link_count,
                     .lanes = setup->lanes,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    if (allocate_links(local, setup, error))
        return &local->base;
    local_destroy(&local->base);
    return NULL;
}

static bool local_check(Transport *transport, Error *error) {
    Local *local = (Local *)transport;
    pthread_mutex_lock(&local->lock);
    bool aborted = local->aborted;
    pthread_mutex_unlock(&local->lock);
    return !aborted || error_set(error, STATUS_FAILED, "the link between stages was aborted");
}

static bool local_send(Transport *transport, const Transfer *transfer, const void *buffer,
                       Error *error) {
    Local *local = (Local *)transport;
    Device *from = local->links[transfer->link].from;
    Mailbox *mailbox = mailbox_of(local, transfer);
    if (!local_check(transport, error))
        return false;
    if (mailbox->staging &&
        !(from->backend->download(from, mailbox->staging, buffer, transfer->bytes, error) &&
          from->backend->finish(from, error)))
        return false;
    pthread_mutex_lock(&local->lock);
    mailbox->parked = mailbox->staging ? mailbox->staging : buffer;
    pthread_cond_broadcast(&local->changed);
    pthread_mutex_unlock(&local->lock);
    return true;
}

static bool local_receive(Transport *transport, const Transfer *transfer, void *buffer,
                          Error *error) {
    Local *local = (Local *)transport;
    Device *to = local->links[transfer->link].to;
    Mailbox *mailbox = mailbox_of(local, transfer);
    pthread_mutex_lock(&local->lock);
    while (!mailbox->parked && !local->aborted)
        pthread_cond_wait(&local->changed, &local->lock);
    const void *parked = mailbox->parked;
    mailbox->parked = NULL;
    pthread_mutex_unlock(&local->lock);
    if (!local_check(transport, error))
        return false;
    return mailbox->staging ? to->backend->upload(to, buffer, parked, transfer->bytes, error)
                            : to->backend->copy(to, buffer, parked, transfer->bytes, error);
}

static void local_abort(Transport *transport) {
    Local *local = (Local *)transport;
    pthread_mutex_lock(&local->lock);
    local->aborted = true;
    pthread_cond_broadcast(&local->changed);
    pthread_mutex_unlock(&local->lock);
}

const TransportKind local_transport = {
    .name = "local",
    .create = local_create,
    .destroy = local_destroy,
    .send = local_send,
    .receive = local_receive,
    .check = local_check,
    .abort = local_abort,
};
