/* GET /v1/models and /v1/models/ID. */
#include <string.h>
#include <time.h>

#include "runtime/server/routes.h"

static json_t *describe(const Exchange *exchange) {
    return json_pack("{ss ss sI ss}", "id", exchange_model_name(exchange), "object", "model",
                     "created", (json_int_t)time(NULL), "owned_by", "layerspan");
}

void route_openai_models(Exchange *exchange) {
    exchange_reply_json(exchange, 200,
                        json_pack("{ss s[o]}", "object", "list", "data", describe(exchange)));
}

void route_openai_model(Exchange *exchange) {
    const char *asked = exchange_path(exchange) + strlen("/v1/models/");
    const char *id = exchange_model_name(exchange);
    if (strcmp(asked, id) != 0)
        exchange_fail_about(exchange, 404, "model", "model_not_found",
                            "the only model here is \"%s\"", id);
    else
        exchange_reply_json(exchange, 200, describe(exchange));
}
