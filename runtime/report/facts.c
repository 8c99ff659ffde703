#include "runtime/report/facts.h"

#include "base/memory.h"
#include "runtime/report/page.h"

Phrase facts_headline(const View *view) {
    int stages = view->replicas[0].stage_count;
    Phrase kind = view->replica_count > 1 ? phrase("%d replicas", view->replica_count)
                  : stages > 1            ? phrase("a pipeline of %d stages", stages)
                                          : phrase("one stage");
    if (view->table_plan)
        return phrase("%s: %s", view->title, kind.text);
    int rank = view->train_plan ? view->train_input->trainee->method.adapter_rank : 0;
    Phrase method = rank ? phrase(", LoRA of rank %d", rank)
                         : phrase("%s", view->train_plan ? ", full tuning" : "");
    return phrase("%s in %s%s: %s", view->title, dtype_name(view->dtype), method.text, kind.text);
}

Phrase facts_replica(const View *view, int replica) {
    const ViewReplica *own = &view->replicas[replica];
    if (view->train_plan)
        return phrase("replica %d", replica);
    return phrase("replica %d: %d request%s at once, %s predicted", replica, own->requests,
                  plural(own->requests), phrase_of_rate(own->tokens_per_second).text);
}

Phrase facts_stage(const View *view, const ViewReplica *replica, int stage) {
    const ViewStage *own = &replica->stages[stage];
    const ViewDevice *device = &view->devices[own->device];
    const Place *place = device->place;
    Phrase detail = {""}, share = {""};
    if (own->threads)
        detail = phrase(" (%d thread%s, %s)", own->threads, plural(own->threads),
                        dtype_name(place->dtype));
    else if (place->index != NO_GPU_INDEX)
        detail = phrase(" (%s%s)", place->assumed ? "assumed " : "", place->gpu.name);
    if (replica->stage_count > 1)
        share = phrase(": %.0f%% of the work, predicted", 100 * own->time_share);
    return phrase("stage %d on %s%s%s", stage, device->label, detail.text, share.text);
}

static Phrase savings(int recomputed, bool cheap, bool host_optimizer) {
    Phrase what = recomputed ? phrase("recomputes %d layer%s%s", recomputed, plural(recomputed),
                                      cheap ? ", and the others' norms and activations" : "")
                             : phrase("%s", cheap ? "recomputes norms and activations" : "");
    return phrase("%s%s%s", what.text, *what.text && host_optimizer ? "; " : "",
                  host_optimizer ? "the optimiser's state is on the host" : "");
}

static bool recomputes_cheaply(const TrainShare *share) {
    return share->keep == KEEP_PRODUCTS &&
           share->recomputed < share->layers.end - share->layers.first;
}

Phrase facts_savings(const ViewStage *stage) {
    const TrainShare *share = stage->training;
    return share ? savings(view_recomputed_layers(share), recomputes_cheaply(share),
                           share->host_optimizer)
                 : (Phrase){""};
}

Phrase facts_training(const TrainPlanInput *input, const TrainPlan *plan) {
    int recomputed = 0;
    bool cheap = false, host_optimizer = false;
    size_t bytes = plan->host_bytes;
    for (int i = 0; i < plan->replica_count * plan->depth; i++)
        bytes += plan->stages[i].layout.total_bytes + plan->stages[i].reserve_bytes;
    for (const TrainStage *stage = plan->stages; stage < plan->stages + plan->depth; stage++) {
        recomputed += view_recomputed_layers(&stage->share);
        cheap |= recomputes_cheaply(&stage->share);
        host_optimizer |= stage->share.host_optimizer;
    }
    Phrase copies =
        plan->replica_count > 1 ? phrase("%d replicas of ", plan->replica_count) : (Phrase){""};
    Phrase where = plan->worker_count > 1
                       ? phrase("%d devices", plan->worker_count)
                       : phrase("%s", input->machine->places[plan->stages->place].name);
    Phrase saved = savings(recomputed, cheap, host_optimizer);
    return phrase("%s%d stage%s on %s, %s in all; micro-batches of up to %s%s%s", copies.text,
                  plan->depth, plural(plan->depth), where.text, size_text(bytes).text,
                  phrase_of_tokens(plan->limits.rows).text, *saved.text ? "; " : "", saved.text);
}

Phrase facts_memory(const ViewMemory *memory) {
    return phrase("%s of %s", size_text(view_total_bytes(memory)).text,
                  size_text(memory->capacity_bytes).text);
}
