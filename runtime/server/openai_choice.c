#include "runtime/server/openai_choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/server/failure.h"

static LayerspanJob *create_from_ids(LayerspanClient *client, const json_t *prompt,
                                     LayerspanError *error) {
    size_t count = json_array_size(prompt);
    int32_t *ids = calloc(count, sizeof *ids);
    if (!ids) {
        (void)OUT_OF_MEMORY(error);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        ids[i] = (int32_t)json_integer_value(json_array_get(prompt, i));
    LayerspanJob *job = layerspan_job_create_from_tokens_for(client, ids, count, error);
    free(ids);
    return job;
}

static LayerspanJob *create_translation(Exchange *exchange, const char *subject,
                                        const json_t *prompt) {
    if (!json_is_string(prompt)) {
        exchange_fail_about(exchange, 400, "prompt", NULL,
                            "%s: a translation needs text, not token ids", subject);
        return NULL;
    }
    const char *missing = exchange_missing_language(exchange);
    if (!missing)
        return exchange_create_job(exchange, subject, openai_text(prompt));
    exchange_fail_about(exchange, 400, missing, NULL,
                        "this model translates: send %s, or start the server with --from and --to",
                        missing);
    return NULL;
}

static LayerspanJob *create_job(Exchange *exchange, const OpenaiRequest *request,
                                LayerspanClient *client, size_t number) {
    const json_t *prompt = json_array_get(request->prompts, number);
    const char *key = request->chat ? "messages" : "prompt";
    char subject[48];
    snprintf(subject, sizeof subject, openai_prompt_count(request) > 1 ? "%s[%zu]" : "%s", key,
             number);
    if (layerspan_client_translates(client))
        return create_translation(exchange, subject, prompt);
    LayerspanError error;
    LayerspanJob *job =
        request->messages       ? layerspan_job_create_chat(client, request->messages,
                                                            json_array_size(request->prompts), &error)
        : json_is_array(prompt) ? create_from_ids(client, prompt, &error)
                                : layerspan_job_create_for(client, openai_text(prompt), &error);
    /* The prompt was valid, so only a length is left to object to. */
    if (!job && error.status == LAYERSPAN_INVALID)
        exchange_fail_about(exchange, 400, key, "context_length_exceeded", "%s: %s", subject,
                            error.message);
    else if (!job)
        exchange_fail_with(exchange, subject, &error);
    return job;
}

bool openai_choice_open(OpenaiChoice *choice, Exchange *exchange, const OpenaiRequest *request,
                        LayerspanClient *client, size_t index) {
    size_t number = index / request->choices_per_prompt;
    LayerspanText prompt = openai_text(json_array_get(request->prompts, number));
    *choice = (OpenaiChoice){.job = create_job(exchange, request, client, number),
                             .warnings = json_array()};
    if (!choice->job)
        return false;
    layerspan_job_set_number(choice->job, request->first_job_number + index);
    prompt.bytes = choice->settled_bytes = request->echo ? prompt.bytes : 0;
    return (choice->warnings && buffer_add(&choice->text, prompt.data, prompt.bytes)) ||
           exchange_out_of_memory(exchange);
}

/* Ends the text at a stop string, or else settles all that cannot grow into one. */
static void apply_stops(OpenaiChoice *choice, const OpenaiRequest *request) {
    size_t unsettled = choice->text.bytes;
    for (size_t at = choice->settled_bytes; at < choice->text.bytes; at++) {
        for (size_t i = 0; i < request->stop_count; i++) {
            LayerspanText stop = request->stops[i];
            size_t compared = MIN(stop.bytes, choice->text.bytes - at);
            if (choice->text.data[at] != *stop.data ||
                memcmp(choice->text.data + at, stop.data, compared) != 0)
                continue;
            if (compared == stop.bytes) {
                choice->settled_bytes = choice->text.bytes = at;
                choice->stopped = true;
                return;
            }
            unsettled = MIN(unsettled, at);
        }
    }
    choice->settled_bytes = unsettled;
}

static void finish(OpenaiChoice *choice) {
    layerspan_job_destroy(choice->job);
    choice->job = NULL;
    choice->settled_bytes = choice->text.bytes;
}

static bool collect_result(OpenaiChoice *choice, Exchange *exchange) {
    LayerspanError error;
    const LayerspanResult *result = layerspan_job_wait(choice->job, &error);
    if (!result)
        return exchange_fail_with(exchange, NULL, &error);
    choice->cut = result->cut && !choice->stopped;
    for (size_t i = 0; i < result->warning_count; i++)
        if (json_array_append_new(choice->warnings, json_string(result->warnings[i])))
            return exchange_out_of_memory(exchange);
    finish(choice);
    return true;
}

/* Warnings of lost input come only with a job's result, so such a job outlives a stop string. */
static bool can_warn(const Exchange *exchange) {
    return layerspan_engine_model(exchange_engine(exchange)).has_encoder ||
           layerspan_options_get(exchange_options(exchange), "truncate");
}

bool openai_choice_advance(OpenaiChoice *choice, Exchange *exchange, const OpenaiRequest *request) {
    while (choice->job) {
        LayerspanPiece piece;
        LayerspanError error;
        if (!layerspan_job_read(choice->job, &piece, &error))
            return exchange_fail_with(exchange, NULL, &error);
        if (!piece.tokens && !piece.last)
            break;
        if (!choice->stopped) {
            if (!buffer_add(&choice->text, piece.text.data, piece.text.bytes))
                return exchange_out_of_memory(exchange);
            choice->tokens += piece.tokens;
            apply_stops(choice, request);
        }
        if (piece.last)
            return collect_result(choice, exchange);
        if (choice->stopped && !can_warn(exchange))
            finish(choice);
    }
    return true;
}

LayerspanText openai_choice_take(OpenaiChoice *choice, const OpenaiRequest *request) {
    size_t begin = choice->taken_bytes, end = choice->settled_bytes;
    while (request->transcript && !choice->has_begun && begin < end &&
           (choice->text.data[begin] == ' ' || choice->text.data[begin] == '\n'))
        begin++;
    choice->has_begun |= begin < end;
    choice->taken_bytes = end;
    return (LayerspanText){choice->text.data + begin, end - begin};
}

void openai_choice_release(OpenaiChoice *choice) {
    layerspan_job_destroy(choice->job);
    json_decref(choice->warnings);
    free(choice->text.data);
}
