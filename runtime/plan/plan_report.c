/* A plan for people and for scripts. */
#include <stdio.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/plan/plan.h"

static const Place *place_of(const PlanInput *input, const PlanStage *stage) {
    return &input->machine->places[stage->place];
}

/* In a mixed plan, the GPUs' type. */
static Dtype main_dtype(const PlanInput *input, const Replica *plan) {
    for (int s = 0; s < plan->stage_count; s++)
        if (place_of(input, &plan->stages[s])->is_gpu)
            return plan->stages[s].target.dtype;
    return plan->stages[0].target.dtype;
}

static double time_share(const Replica *plan, const PlanStage *stage) {
    double total = 0;
    for (int s = 0; s < plan->stage_count; s++)
        total += plan_stage_seconds(&plan->stages[s]);
    return plan_stage_seconds(stage) / total;
}

static json_t *layer_names(const Program *program, LayerSet layers) {
    json_t *names = json_array();
    for (int layer = 0; names && layer < program->layer_count; layer++) {
        if (!layers_hold(layers, layer))
            continue;
        char name[32];
        program_layer_name(program, layer, name);
        if (json_array_append_new(names, json_string(name))) {
            json_decref(names);
            return NULL;
        }
    }
    return names;
}

static json_t *stage_json(const PlanInput *input, const Replica *plan, const PlanStage *stage) {
    const Place *place = place_of(input, stage);
    return json_pack("{ss sb ss sI sI s{sI sI sI sI} sf so}", "device", place->name, "assumed",
                     place->assumed, "dtype", dtype_name(stage->target.dtype), "capacity_bytes",
                     (json_int_t)stage->capacity_bytes, "total_bytes",
                     (json_int_t)plan_stage_bytes(stage), "bytes", "weights",
                     (json_int_t)stage->layout.weight_bytes, "cache",
                     (json_int_t)stage->layout.cache_bytes, "activations",
                     (json_int_t)stage->layout.activation_bytes, "reserve",
                     (json_int_t)stage->reserve_bytes, "predicted_time_share",
                     time_share(plan, stage), "layers", layer_names(input->program, stage->layers));
}

char *plan_as_json(const PlanInput *input, const Plan *plan, Error *error) {
    json_auto_t *replicas = json_array();
    bool ok = true;
    for (const Replica *r = plan->replicas; r < plan->replicas + plan->replica_count; r++) {
        json_auto_t *stages = json_array();
        for (int s = 0; s < r->stage_count; s++)
            ok &= json_array_append_new(stages, stage_json(input, r, &r->stages[s])) == 0;
        ok &=
            json_array_append_new(
                replicas, json_pack("{s{si si si si} sO}", "limits", "requests",
                                    r->limits.running_rows / input->generation->beams, "beams",
                                    input->generation->beams, "step_tokens", r->limits.step_rows,
                                    "cache_tokens", r->limits.cache_slots, "stages", stages)) == 0;
    }
    json_auto_t *root =
        json_pack("{ss sI sf sO}", "dtype", dtype_name(main_dtype(input, plan->replicas)),
                  "host_bytes", (json_int_t)plan->host_bytes, "predicted_tokens_per_second",
                  plan->tokens_per_second, "replicas", replicas);
    AUTO_FREE char *text = ok ? json_dumps(root, JSON_REAL_PRECISION(4)) : NULL;
    if (text)
        return memory_printf(error, "%s\n", text);
    error_format(error, STATUS_FAILED, "out of host memory");
    return NULL;
}

static void print_stage(FILE *out, const PlanInput *input, const Replica *plan, int index) {
    const PlanStage *stage = &plan->stages[index];
    const Place *place = place_of(input, stage);
    fprintf(out, "stage %d on %s (", index, place->name);
    if (place->is_gpu)
        fprintf(out, "%s%s", place->assumed ? "assumed " : "", place->gpu.name);
    else
        fprintf(out, "%d thread%s", stage->target.threads, stage->target.threads > 1 ? "s" : "");
    fprintf(out, ", %s): ", dtype_name(stage->target.dtype));
    fputs(layers_text(input->program, stage->layers).text, out);
    fprintf(out, "\n  memory  %s of %s: weights %s, cache %s, activations %s, reserve %s\n",
            size_text(plan_stage_bytes(stage)).text, size_text(stage->capacity_bytes).text,
            size_text(stage->layout.weight_bytes).text, size_text(stage->layout.cache_bytes).text,
            size_text(stage->layout.activation_bytes).text, size_text(stage->reserve_bytes).text);
    fprintf(out, "  time    %.0f%% of the work, predicted\n", 100 * time_share(plan, stage));
}

char *plan_as_text(const PlanInput *input, const Plan *plan, Error *error) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (out) {
        for (const Replica *r = plan->replicas; r < plan->replicas + plan->replica_count; r++) {
            for (int s = 0; s < r->stage_count; s++)
                print_stage(out, input, r, s);
            fprintf(out, "at once   up to %d requests\n",
                    r->limits.running_rows / input->generation->beams);
        }
        fprintf(out, "host      %s besides the stages\n", size_text(plan->host_bytes).text);
        fprintf(out, "predicted %.0f tokens/s\nrunner-up %s\n", plan->tokens_per_second,
                plan->runner_up);
        bool complete = !ferror(out);
        if (fclose(out) == 0 && complete)
            return text;
    }
    free(text);
    error_format(error, STATUS_FAILED, "out of host memory");
    return NULL;
}
