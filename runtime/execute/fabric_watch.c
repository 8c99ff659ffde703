/* Tells a link that hangs from a stage that is slow. */
#include "runtime/execute/fabric.h"
#include "runtime/ranks/pulse.h"

/* Data from another rank may be late because it has yet to leave this one. */
static bool may_come_back(const Fabric *fabric, const Hop *hop) {
    for (const Hop *earlier = fabric->hops; earlier < fabric->hops + fabric->hop_count; earlier++)
        if (!hop->devices.from && earlier->devices.from && earlier->stages.from < hop->stages.from)
            return true;
    return false;
}

static bool find_awaited_hop(Fabric *fabric, int lane, const Hop **awaited, Error *error) {
    *awaited = NULL;
    for (const Hop *hop = fabric->hops; hop < fabric->hops + fabric->hop_count; hop++) {
        Transport *transport = fabric->transports[hop->transport];
        bool awaits = false;
        if (transport && transport->kind->awaits_link &&
            !transport->kind->awaits_link(transport, &(Transfer){hop->link, lane}, &awaits, error))
            return false;
        if (awaits && !*awaited && !may_come_back(fabric, hop))
            *awaited = hop;
    }
    return true;
}

/* Only time in which a link alone holds the step up counts, so no stage is too slow. */
bool fabric_watch(Fabric *fabric, LinkWatch *watch, int waited_ms, Error *error) {
    if (watch->step_ms < fabric->deadline_ms / 4) { /* links are left alone in an ordinary step */
        watch->step_ms += waited_ms;
        pulse_note_progress();
        return true;
    }
    const Hop *hop;
    if (!find_awaited_hop(fabric, watch->lane, &hop, error))
        return false;
    if (!hop)
        pulse_note_progress();
    unsigned progress = ranks_count() > 1 ? pulse_progress() : 0;
    bool stands = hop && hop == watch->hop && progress == watch->progress;
    watch->hop_ms = stands ? watch->hop_ms + waited_ms : 0;
    watch->progress = progress;
    watch->hop = hop;
    /* A rank that has stopped is the pulse's to notice. */
    return !hop || hop->transport == FABRIC_MPI || watch->hop_ms < fabric->deadline_ms ||
           error_set(error, STATUS_FAILED,
                     "the link from cuda:%d to cuda:%d has delivered nothing for %g s; "
                     "--transport local avoids it",
                     hop->from_gpu, hop->to_gpu, fabric->deadline_ms / 1e3);
}
