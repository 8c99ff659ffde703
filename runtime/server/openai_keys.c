#include "runtime/server/openai_keys.h"

#include <string.h>

#include "runtime/server/openai_request.h"

static const char *const honoured[] = {"max_tokens",     "max_completion_tokens",
                                       "temperature",    "top_p",
                                       "top_k",          "repetition_penalty",
                                       "seed",           "n",
                                       "stop",           "stream",
                                       "stream_options", NULL};
static const char *const honoured_in_chat[] = {"messages", NULL};
static const char *const honoured_in_completions[] = {"prompt", "echo", NULL};
static const char *const honoured_in_translation[] = {"src_lang", "tgt_lang", NULL};
static const char *const without_effect[] = {"model",
                                             "user",
                                             "metadata",
                                             "store",
                                             "service_tier",
                                             "safety_identifier",
                                             "prediction",
                                             "parallel_tool_calls",
                                             "prompt_cache_key",
                                             "prompt_cache_options",
                                             "prompt_cache_retention",
                                             NULL};

/* Features that we lack, each with the values that turn it off, as compact JSON. */
static const struct {
    const char *key, *off[3];
} lacking[] = {
    {"best_of", {"1"}},
    {"frequency_penalty", {"0", "0.0"}},
    {"function_call", {"\"none\"", "\"auto\""}},
    {"functions", {"[]"}},
    {"logit_bias", {"{}"}},
    {"logprobs", {"false"}},
    {"modalities", {"[\"text\"]"}},
    {"presence_penalty", {"0", "0.0"}},
    {"response_format", {"{\"type\":\"text\"}"}},
    {"suffix", {"\"\""}},
    {"tool_choice", {"\"none\"", "\"auto\""}},
    {"tools", {"[]"}},
    {"top_logprobs", {"0"}},
};

static bool is_listed(const char *text, const char *const *list) {
    while (*list && strcmp(text, *list) != 0)
        list++;
    return *list;
}

static bool check_lacking(Exchange *exchange, const char *key, const json_t *value) {
    for (size_t i = 0; i < sizeof lacking / sizeof *lacking; i++) {
        if (strcmp(key, lacking[i].key) != 0)
            continue;
        char text[32] = "";
        size_t bytes = json_dumpb(value, text, sizeof text - 1, JSON_COMPACT | JSON_ENCODE_ANY);
        if (!bytes)
            return exchange_out_of_memory(exchange);
        if (bytes < sizeof text && is_listed(text, lacking[i].off))
            return true;
    }
    return exchange_fail_about(exchange, 400, key, "unsupported_parameter",
                               "\"%s\" is not supported by this route and model; leave it out",
                               key);
}

bool openai_keys_check(Exchange *exchange, json_t *body, bool chat) {
    bool translates = layerspan_engine_model(exchange_engine(exchange)).translates;
    const char *key;
    json_t *value;
    json_object_foreach (body, key, value) {
        if (json_is_null(value) || is_listed(key, honoured) || is_listed(key, without_effect) ||
            is_listed(key, chat ? honoured_in_chat : honoured_in_completions) ||
            (translates && is_listed(key, honoured_in_translation)))
            continue;
        if (!check_lacking(exchange, key, value))
            return false;
    }
    return true;
}
