#include "runtime/server/openai_request.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/server/openai_chat.h"
#include "runtime/server/openai_keys.h"

enum { MOST_CHOICES = 128, MOST_STOP_BYTES = 256, SEED_OPTION_BITS = 53 };
enum { TURN_BYTES = 32 }; /* about what a template adds to each message */
/* A request reserves cache for its longest answer, so this is not the whole context. */
#define CHAT_NEW_TOKENS "512"

typedef struct {
    Exchange *exchange;
    const json_t *body;
    OpenaiRequest *request;
    LayerspanModel model;
} Reader;

static bool refuse(const Reader *reader, const char *key, const char *rule) {
    return exchange_fail_about(reader->exchange, 400, key, NULL, "%s %s", key, rule);
}

static bool set_option(const Reader *reader, const char *key, const char *option,
                       const char *value) {
    LayerspanError error;
    if (layerspan_options_set(reader->request->options, option, value, &error))
        return true;
    const char *after_flag = strchr(error.message, ':');
    return error.status == LAYERSPAN_INVALID && after_flag
               ? exchange_fail_about(reader->exchange, 400, key, NULL, "%s%s", key, after_flag)
               : exchange_fail_with(reader->exchange, key, &error);
}

/* Unless the request or the server has set it. */
static bool set_default(const Reader *reader, const char *option, const char *value) {
    return layerspan_options_get(reader->request->options, option) ||
           layerspan_options_get(exchange_options(reader->exchange), option) ||
           set_option(reader, option, option, value);
}

/* A number above `ceiling` means the same as it does. */
static bool read_number(const Reader *reader, const char *key, const char *option, double ceiling) {
    const json_t *value = openai_given(reader->body, key);
    if (!json_is_number(value))
        return !value || refuse(reader, key, "must be a number");
    char text[32];
    snprintf(text, sizeof text, "%.16g", MIN(json_number_value(value), ceiling));
    return set_option(reader, key, option, text);
}

static bool read_language(const Reader *reader, const char *key, const char *option) {
    const json_t *value = openai_given(reader->body, key);
    if (!json_is_string(value))
        return !value || refuse(reader, key, "must be a string");
    if (json_string_length(value))
        return set_option(reader, key, option, json_string_value(value));
    /* An empty target is how to ask for no translation from a server that has --to. */
    return !reader->model.generates || strcmp(option, "to") != 0 ||
           set_option(reader, key, "translate", "false");
}

static bool read_flag(const Reader *reader, const json_t *object, const char *key, bool *flag) {
    const json_t *value = openai_given(object, key);
    *flag = json_is_true(value);
    return !value || json_is_boolean(value) || refuse(reader, key, "must be true or false");
}

static bool read_flags(const Reader *reader) {
    OpenaiRequest *request = reader->request;
    const json_t *options = openai_given(reader->body, "stream_options");
    if (options && !json_is_object(options))
        return refuse(reader, "stream_options", "must be an object");
    return read_flag(reader, reader->body, "stream", &request->stream) &&
           read_flag(reader, reader->body, "echo", &request->echo) &&
           read_flag(reader, options, "include_usage", &request->include_usage);
}

static bool read_seed(const Reader *reader) {
    const json_t *value = openai_given(reader->body, "seed");
    if (!json_is_integer(value))
        return !value || refuse(reader, "seed", "must be an integer");
    unsigned long long seed = (unsigned long long)json_integer_value(value);
    unsigned long long low = seed & ((1ull << SEED_OPTION_BITS) - 1);
    reader->request->first_job_number = seed - low;
    char text[32];
    snprintf(text, sizeof text, "%llu", low);
    return set_option(reader, "seed", "seed", text);
}

/* A key that takes a string or an array of them. */
static size_t count_of(const json_t *value) {
    return json_is_array(value) ? json_array_size(value) : value != NULL;
}

static json_t *item_of(json_t *value, size_t index) {
    return json_is_array(value) ? json_array_get(value, index) : value;
}

static bool read_stops(const Reader *reader) {
    OpenaiRequest *request = reader->request;
    json_t *stops = openai_given(reader->body, "stop");
    for (size_t i = 0; i < count_of(stops); i++) {
        LayerspanText stop = openai_text(item_of(stops, i));
        if (i == OPENAI_MOST_STOPS || !stop.data || stop.bytes > MOST_STOP_BYTES)
            return exchange_fail_about(reader->exchange, 400, "stop", NULL,
                                       "stop must be up to %d strings of up to %d bytes each",
                                       OPENAI_MOST_STOPS, MOST_STOP_BYTES);
        if (stop.bytes)
            request->stops[request->stop_count++] = stop;
    }
    return true;
}

static bool check_ids(const Reader *reader, const json_t *prompt) {
    bool ok = json_array_size(prompt);
    for (size_t i = 0; ok && i < json_array_size(prompt); i++) {
        const json_t *id = json_array_get(prompt, i);
        ok = json_is_integer(id) && json_integer_value(id) >= 0 &&
             json_integer_value(id) < reader->model.vocabulary;
    }
    if (!ok)
        return exchange_fail_about(reader->exchange, 400, "prompt", NULL,
                                   "prompt must be a string, an array of token ids from 0 to %d, "
                                   "or an array of those",
                                   reader->model.vocabulary - 1);
    return !reader->request->echo ||
           refuse(reader, "echo", "needs a prompt of text, not token ids");
}

static bool add_prompt(const Reader *reader, json_t *prompt) {
    if (!json_is_string(prompt) && !check_ids(reader, prompt))
        return false;
    return !json_array_append(reader->request->prompts, prompt) ||
           exchange_out_of_memory(reader->exchange);
}

static bool read_prompts(const Reader *reader) {
    json_t *given = json_object_get(reader->body, "prompt");
    if (json_is_null(given))
        return !json_array_append_new(reader->request->prompts, json_string("")) ||
               exchange_out_of_memory(reader->exchange);
    if (!json_array_size(given) || json_is_number(json_array_get(given, 0)))
        return add_prompt(reader, given);
    for (size_t i = 0; i < json_array_size(given); i++)
        if (!add_prompt(reader, json_array_get(given, i)))
            return false;
    return true;
}

static bool read_choice_count(const Reader *reader) {
    OpenaiRequest *request = reader->request;
    const json_t *value = openai_given(reader->body, "n");
    json_int_t count = value ? json_integer_value(value) : 1;
    if (count < 1 || count > MOST_CHOICES)
        return exchange_fail_about(reader->exchange, 400, "n", NULL,
                                   "n must be an integer from 1 to %d", MOST_CHOICES);
    request->choices_per_prompt = (size_t)count;
    if (count == 1)
        return true;
    /* Each choice holds its own copy of the prompt, which the limit on bodies does not see. */
    size_t bytes =
        request->messages ? json_array_size(request->prompts) * TURN_BYTES * (size_t)count : 0;
    for (size_t i = 0; i < json_array_size(request->prompts); i++) {
        const json_t *prompt = json_array_get(request->prompts, i);
        bytes += (json_string_length(prompt) + json_array_size(prompt) * sizeof(int32_t)) *
                 (size_t)count;
    }
    if (bytes > LAYERSPAN_MAX_TEXT_BYTES)
        return exchange_fail_about(reader->exchange, 413, "n", NULL,
                                   "n times the input is %zu bytes, and the limit is %zu", bytes,
                                   LAYERSPAN_MAX_TEXT_BYTES);
    return set_default(reader, "temperature", "1"); /* without sampling they would be alike */
}

static bool read_decoding(const Reader *reader) {
    int positions = reader->model.positions;
    return read_number(reader, "max_tokens", "max-new-tokens", positions) &&
           read_number(reader, "max_completion_tokens", "max-new-tokens", positions) &&
           read_number(reader, "temperature", "temperature", INFINITY) &&
           read_number(reader, "top_p", "top-p", INFINITY) &&
           read_number(reader, "top_k", "top-k", reader->model.vocabulary) &&
           read_number(reader, "repetition_penalty", "repetition-penalty", INFINITY) &&
           read_language(reader, "src_lang", "from") && read_language(reader, "tgt_lang", "to") &&
           read_seed(reader) && read_choice_count(reader);
}

static bool set_implied_options(const Reader *reader) {
    const OpenaiRequest *request = reader->request;
    bool watches = request->stream || request->stop_count;
    /* A prompt is continued exactly where it ends, even after a space. */
    return (reader->model.has_encoder || set_default(reader, "raw", "true")) &&
           (!request->messages || set_default(reader, "chat", "true")) &&
           (!watches || set_default(reader, "stream", "true")) &&
           (!request->transcript || set_default(reader, "max-new-tokens", CHAT_NEW_TOKENS));
}

bool openai_request_read(Exchange *exchange, bool chat, OpenaiRequest *request) {
    LayerspanError error;
    *request = (OpenaiRequest){
        .chat = chat, .prompts = json_array(), .options = layerspan_options_create(&error)};
    if (!request->prompts || !request->options)
        return exchange_out_of_memory(exchange);
    json_t *body = exchange_json(exchange);
    const Reader *reader =
        &(Reader){exchange, body, request, layerspan_engine_model(exchange_engine(exchange))};
    return body && openai_keys_check(exchange, body, chat) && read_flags(reader) &&
           read_stops(reader) &&
           (chat ? openai_chat_format(exchange, json_object_get(body, "messages"), request)
                 : read_prompts(reader)) &&
           read_decoding(reader) && set_implied_options(reader);
}

void openai_request_release(OpenaiRequest *request) {
    json_decref(request->prompts);
    free(request->messages);
    layerspan_options_destroy(request->options);
}
