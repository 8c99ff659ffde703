#include "runtime/report/summary.h"

#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/cuda/generations.h"
#include "runtime/ranks/ranks.h"
#include "runtime/report/page.h"
#include "runtime/report/phrase.h"

typedef struct {
    const View *view;
    FILE *out;
    int columns;
    const char *label; /* of the last line */
} Summary;

static __attribute__((format(printf, 3, 4))) void say(Summary *summary, const char *label,
                                                      const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *line = text; *line; line = page_next_line(line, summary->columns)) {
        fprintf(summary->out, "%-*s%.*s\n", SUMMARY_LABEL_COLUMNS,
                strcmp(label, summary->label) ? label : "", page_line_bytes(line, summary->columns),
                line);
        summary->label = label;
    }
}

static void say_links(Summary *summary, const ViewReplica *replica) {
    const ViewDevice *devices = summary->view->devices;
    for (const ViewLink *link = replica->links; link < replica->links + replica->link_count;
         link++) {
        const ViewDevice *from = &devices[replica->stages[link->from].device];
        const ViewDevice *to = &devices[replica->stages[link->to].device];
        if (from != to)
            say(summary, "links", "%s to %s: %s%s, %.1f GB/s %s", from->label, to->label,
                link->by_nccl ? "NCCL over " : "copied through ", link->cost.kind,
                link->cost.bytes_per_second / 1e9,
                link->cost.measured ? phrase("and %.2f ms measured", 1e3 * link->cost.seconds).text
                                    : "estimated");
    }
}

static void say_model(Summary *summary) {
    const View *view = summary->view;
    const Plan *plan = view->model_plan;
    const Workload *workload = &view->replicas[0].workload;
    int requests = 0;
    for (int r = 0; r < view->replica_count; r++) {
        requests += view->replicas[r].requests;
        say_links(summary, &view->replicas[r]);
    }
    say(summary, "host", "%s besides the stages", size_text(plan->host_bytes).text);
    say(summary, "at once", "up to %d request%s", requests, plural(requests));
    if (view->model->positions < view->model->max_positions)
        say(summary, "context", "%d tokens, of the %d that --context allows",
            view->model->positions, view->model->max_positions);
    say(summary, "predicted", "%s under full load; %s for one request alone",
        phrase_of_rate(plan->tokens_per_second).text,
        phrase_of_duration(plan->latency_seconds).text);
    say(summary, "workload", "%d tokens in and %d out, with %d beam%s", workload->input_tokens,
        workload->output_tokens, workload->beams, plural(workload->beams));
}

static void say_training(Summary *summary) {
    const View *view = summary->view;
    const TrainPlan *plan = view->train_plan;
    const TrainLoad *load = &view->train_input->load;
    int count = train_limits_rhythm(load, plan->replica_count, &plan->limits).micro_batches;
    for (int r = 0; r < view->replica_count; r++)
        say_links(summary, &view->replicas[r]);
    say(summary, "host", "%s besides the stages and the data", size_text(plan->host_bytes).text);
    say(summary, "trains", "%zu values", trainee_trained_values(view->train_input->trainee));
    say(summary, "batch", "%d example%s of up to %s", load->batch_examples,
        plural(load->batch_examples), phrase_of_tokens(load->longest).text);
    say(summary, "step", "%d micro-batch%s of up to %s%s, with the logits of %d tokens at a time",
        count, count > 1 ? "es" : "", phrase_of_tokens(plan->limits.rows).text,
        plan->replica_count > 1 ? " on each replica" : "", plan->limits.loss_rows);
    say(summary, "predicted", "%s; %s a step", phrase_of_rate(plan->tokens_per_second).text,
        phrase_of_duration(plan->step_seconds).text);
}

static void say_table(Summary *summary) {
    const TablePlan *plan = summary->view->table_plan;
    if (plan->max_batch == UNLIMITED_BATCH)
        say(summary, "batch", "no limit: no layer has a memory_per_item");
    else
        say(summary, "batch", "up to %lld item%s", (long long)plan->max_batch,
            plural(plan->max_batch));
    if (!plan->orders_tried)
        say(summary, "order", "as given: there are too many devices and layers to search");
}

static void say_rates(Summary *summary, RatesSource source) {
    static const char *const wordings[RATES_COUNT] = {
        [RATES_MEASURED] = "measured briefly on this machine",
        [RATES_CARD] = "assumed from published figures, not measured",
        [RATES_ESTIMATED] = "estimated, not measured",
        [RATES_SIMULATED] = "simulated, so the times mean nothing",
    };
    const View *view = summary->view;
    char names[MAX_STAGES * (sizeof view->devices->place->name + 2)] = "";
    size_t used = 0;
    for (const ViewDevice *device = view->devices; device < view->devices + view->device_count;
         device++) {
        bool wanted = device->rates == source;
        for (const ViewDevice *earlier = view->devices; earlier < device; earlier++)
            wanted &= strcmp(earlier->place->name, device->place->name) != 0;
        if (wanted)
            used += snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                             device->place->name);
    }
    if (used)
        say(summary, "rates", "%s: %s", names, wordings[source]);
}

static void say_rank(Summary *summary, int rank) {
    const View *view = summary->view;
    char labels[MAX_STAGES * (sizeof view->devices->label + 2)] = "no devices";
    size_t used = 0;
    for (const ViewDevice *d = view->devices; d < view->devices + view->device_count; d++)
        if (d->place->rank == rank)
            used +=
                snprintf(labels + used, sizeof labels - used, "%s%s", used ? ", " : "", d->label);
    say(summary, "ranks", "%s has %s", ranks_name(rank), labels);
}

static void say_caution(Summary *summary, const ViewDevice *device) {
    const Place *place = device->place;
    size_t free_bytes = place->is_gpu ? place->gpu.free_bytes
                                      : machine_host_bytes(summary->view->machine, place->rank);
    if (summary->view->model && place->assumed && place->gpu.capability < FIRST_TENSOR_CAPABILITY)
        say(summary, "caution", "%s is sm_%d, which needs a build with CUDA 12", device->label,
            place->gpu.capability);
    if (summary->view->table_plan && place->cap_bytes > free_bytes)
        say(summary, "caution", "%s has only %s free, which is less than its cap", device->label,
            size_text(free_bytes).text);
}

char *summary_write(const View *view, int columns, Error *error) {
    Page page;
    if (!page_open(&page, error))
        return NULL;
    Summary summary = {view, page.out, columns, ""};
    for (int rank = 0; view->machine->cluster && rank < ranks_count(); rank++)
        say_rank(&summary, rank);
    if (view->model_plan)
        say_model(&summary);
    else if (view->train_plan)
        say_training(&summary);
    else
        say_table(&summary);
    for (RatesSource source = 0; source < RATES_COUNT; source++)
        say_rates(&summary, source);
    say(&summary, "runner-up", "%s", view->runner_up);
    for (int d = 0; d < view->device_count; d++)
        if (view->devices[d].left_out)
            say(&summary, "left out", "%s: %s", view->devices[d].label, view->devices[d].left_out);
    for (int d = 0; d < view->device_count; d++)
        if (!view->devices[d].left_out)
            say_caution(&summary, &view->devices[d]);
    return page_close(&page, error);
}
