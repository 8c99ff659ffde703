/* /health, /languages and /plan. */
#include <string.h>

#include "base/json_safe.h"
#include "runtime/server/internal.h"

void route_health(Exchange *exchange) {
    if (!guards_check_ready(exchange))
        return;
    LayerspanReplicaStatistics now = layerspan_replica_statistics(exchange_engine(exchange));
    exchange_reply_json(exchange, 200,
                        now.lost_replicas
                            ? json_pack("{ss sI sI}", "status", "degraded", "replicas",
                                        (json_int_t)now.replicas, "lost_replicas",
                                        (json_int_t)now.lost_replicas)
                            : json_pack("{ss}", "status", "ok"));
}

void route_languages(Exchange *exchange) {
    const Loaded *loaded = &exchange->server->loaded;
    const LayerspanLanguage *languages = loaded->languages;
    json_auto_t *list = json_array();
    int failed = 0;
    for (size_t i = 0; i < loaded->language_count; i++)
        failed |= json_array_append_new(
            list, json_pack("{ss ss ss ss? sb sb sb}", "code", languages[i].code, "tag",
                            languages[i].tag, "name", languages[i].name, "native_name",
                            languages[i].native_name, "right_to_left", languages[i].right_to_left,
                            "source", languages[i].is_source, "target", languages[i].is_target));
    exchange_reply_json(exchange, 200,
                        failed ? NULL
                               : json_pack("{sO ss? ss?}", "languages", list, "default_source",
                                           loaded->default_source, "default_target",
                                           loaded->default_target));
}

static bool add_live_stage(Exchange *exchange, json_t *stage, size_t index) {
    LayerspanStageStatistics now;
    LayerspanError error;
    if (!layerspan_stage_statistics(exchange_engine(exchange), index, &now, &error))
        return exchange_fail_with(exchange, NULL, &error);
    json_t *live =
        json_pack("{sf sI sI so}", "busy_seconds", now.busy_seconds, "cache_tokens",
                  (json_int_t)now.cache_tokens, "used_cache_tokens",
                  (json_int_t)now.used_cache_tokens, "device_used_bytes",
                  now.peak_bytes ? json_integer((json_int_t)now.peak_bytes) : json_null());
    return json_object_set_new(stage, "live", live) == 0 || exchange_out_of_memory(exchange);
}

static bool add_live_replica(Exchange *exchange, json_t *replica, size_t index) {
    LayerspanError error;
    bool works = layerspan_replica_check(exchange_engine(exchange), index, &error);
    if (!works)
        reply_repair_text(error.message);
    json_t *live = json_pack("{ss?}", "failure", works ? NULL : error.message);
    return json_object_set_new(replica, "live", live) == 0 || exchange_out_of_memory(exchange);
}

static json_t *model_json(const Exchange *exchange) {
    LayerspanModel model = layerspan_engine_model(exchange_engine(exchange));
    return json_pack("{ss sb sb sb sb sb si}", "name", exchange_model_name(exchange), "translates",
                     model.translates, "needs_source", model.needs_source, "generates",
                     model.generates, "chats", model.chats, "has_encoder", model.has_encoder,
                     "positions", model.positions);
}

static json_t *live_json(const Server *server) {
    LayerspanEngineStatistics now = layerspan_engine_statistics(server->loaded.engine);
    return json_pack("{sf sI sI sI sI}", "uptime_seconds", clock_seconds() - server->start_seconds,
                     "host_bytes", (json_int_t)now.host_bytes, "running_sentences",
                     (json_int_t)now.running_sentences, "waiting_sentences",
                     (json_int_t)now.waiting_sentences, "output_tokens",
                     (json_int_t)(now.chosen_tokens - server->loaded.after_warm_up.chosen_tokens));
}

void route_plan(Exchange *exchange) {
    const char *text = layerspan_engine_plan(exchange_engine(exchange));
    bool exhausted;
    json_auto_t *plan = json_safe_load(text, strlen(text), 0, NULL, &exhausted);
    const json_t *replicas = json_object_get(plan, "replicas");
    for (size_t r = 0, index = 0; r < json_array_size(replicas); r++) {
        json_t *replica = json_array_get(replicas, r);
        if (!add_live_replica(exchange, replica, r))
            return;
        const json_t *stages = json_object_get(replica, "stages");
        for (size_t s = 0; s < json_array_size(stages); s++)
            if (!add_live_stage(exchange, json_array_get(stages, s), index++))
                return;
    }
    bool failed = json_object_set_new(plan, "model", model_json(exchange)) ||
                  json_object_set_new(plan, "live", live_json(exchange->server));
    exchange_reply_json(exchange, 200, failed ? NULL : json_incref(plan));
}
