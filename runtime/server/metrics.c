/* /metrics, in Prometheus's text format. No label's value comes from a request. */
#include <stdlib.h>

#include "runtime/server/internal.h"

typedef struct {
    const char *name, *type, *help;
    double value;
} Metric;

static void write_totals(Server *server, const LayerspanEngineStatistics *now, Buffer *out) {
    const LayerspanEngineStatistics *start = &server->loaded.after_warm_up;
    LayerspanReplicaStatistics replicas = layerspan_replica_statistics(server->loaded.engine);
    const Metric metrics[] = {
        {"layerspan_sentences_total", "counter", "Sentences and prompts that have finished.",
         (double)(now->sentences - start->sentences)},
        {"layerspan_input_tokens_total", "counter", "Tokens that they gave the model.",
         (double)(now->input_tokens - start->input_tokens)},
        {"layerspan_output_tokens_total", "counter", "Tokens that the model made for them.",
         (double)(now->output_tokens - start->output_tokens)},
        {"layerspan_running_sentences", "gauge", "In the batch.", (double)now->running_sentences},
        {"layerspan_waiting_sentences", "gauge", "Waiting for a place in the batch.",
         (double)now->waiting_sentences},
        {"layerspan_requests_in_progress", "gauge", "Accepted and not yet answered, but for this.",
         (double)server->requests_in_progress - 1},
        {"layerspan_queue_bytes", "gauge", "What unanswered requests count for.",
         (double)server->queue_bytes},
        {"layerspan_queue_limit_bytes", "gauge", "The most that they may count for.",
         (double)server->settings.max_queue_bytes},
        {"layerspan_connections", "gauge", "Open connections.",
         (double)connections_count(server->connections)},
        {"layerspan_replicas", "gauge", "In the plan.", (double)replicas.replicas},
        {"layerspan_lost_replicas", "gauge", "Those with a failed device.",
         (double)replicas.lost_replicas},
        {"layerspan_host_bytes", "gauge", "Resident memory of the process.",
         (double)now->host_bytes},
        {"layerspan_uptime_seconds", "gauge", "Since the server began to listen.",
         clock_seconds() - server->start_seconds},
    };
    for (const Metric *each = metrics; each < metrics + sizeof metrics / sizeof *metrics; each++) {
        tally_write_heading(out, each->name, each->type, each->help);
        buffer_print(out, "%s %.15g\n", each->name, each->value);
    }
}

/* False once `index` is past the last. A negative value is left out. */
static bool stage_metric(const LayerspanStageStatistics *stage, size_t index, Metric *metric) {
    const Metric metrics[] = {
        {"layerspan_stage_planned_bytes", "gauge", "The memory that the plan gives a stage.",
         (double)stage->planned_bytes},
        {"layerspan_stage_device_used_bytes", "gauge", "In use on a GPU, at its first stage.",
         stage->peak_bytes ? (double)stage->peak_bytes : -1},
        {"layerspan_stage_cache_tokens", "gauge", "The tokens that its replica's cache can hold.",
         (double)stage->cache_tokens},
        {"layerspan_stage_used_cache_tokens", "gauge", "Those that it holds now.",
         (double)stage->used_cache_tokens},
        {"layerspan_stage_busy_seconds_total", "counter", "The time that its steps have taken.",
         stage->busy_seconds},
    };
    if (index >= sizeof metrics / sizeof *metrics)
        return false;
    *metric = metrics[index];
    return true;
}

static void write_stages(const LayerspanStageStatistics *stages, size_t count, Buffer *out) {
    Metric metric;
    for (size_t m = 0; stage_metric(stages, m, &metric); m++) {
        tally_write_heading(out, metric.name, metric.type, metric.help);
        for (size_t s = 0, first = 0; s < count; s++) {
            first = stages[s].replica == stages[first].replica ? first : s;
            if (stage_metric(&stages[s], m, &metric) && metric.value >= 0)
                buffer_print(out, "%s{replica=\"%d\",stage=\"%zu\",device=\"%s\"} %.15g\n",
                             metric.name, stages[s].replica, s - first, stages[s].device,
                             metric.value);
        }
    }
}

void route_metrics(Exchange *exchange) {
    const LayerspanEngine *engine = exchange_engine(exchange);
    LayerspanEngineStatistics now = layerspan_engine_statistics(engine);
    LayerspanStageStatistics *stages = calloc(now.stage_count, sizeof *stages);
    if (!stages) {
        exchange_out_of_memory(exchange);
        return;
    }
    LayerspanError error;
    bool ok = true;
    for (size_t s = 0; ok && s < now.stage_count; s++)
        ok = layerspan_stage_statistics(engine, s, &stages[s], &error) ||
             exchange_fail_with(exchange, NULL, &error);
    if (ok) {
        Buffer text = {0};
        tally_write(exchange->server->tally, &text);
        write_totals(exchange->server, &now, &text);
        write_stages(stages, now.stage_count, &text);
        exchange_reply_text(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", text);
    }
    free(stages);
}
