/* POST /v1/completions and /v1/chat/completions: one reply, or a stream of server-sent events. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "runtime/server/openai_choice.h"
#include "runtime/server/routes.h"

typedef struct {
    Exchange *exchange;
    OpenaiRequest request;
    OpenaiChoice *choices; /* those of a prompt side by side */
    size_t count, unfinished, prompt_tokens;
    bool has_sent_roles;
    json_t *envelope; /* the keys that the reply, or each of its events, has around its choices */
} Completion;

static void completion_destroy(void *state) {
    Completion *completion = state;
    for (size_t i = 0; i < completion->count; i++)
        openai_choice_release(&completion->choices[i]);
    openai_request_release(&completion->request);
    json_decref(completion->envelope);
    free(completion->choices);
    free(completion);
}

static json_t *create_envelope(const Exchange *exchange, const OpenaiRequest *request) {
    unsigned long long id[2];
    if (getentropy(id, sizeof id))
        return NULL;
    const char *chat_object = request->stream ? "chat.completion.chunk" : "chat.completion";
    return json_pack(
        "{so ss sI ss so*}", "id",
        json_sprintf("%scmpl-%016llx%016llx", request->chat ? "chat" : "", id[0], id[1]), "object",
        request->chat ? chat_object : "text_completion", "created", (json_int_t)time(NULL), "model",
        exchange_model_name(exchange), "usage", request->include_usage ? json_null() : NULL);
}

static bool open_choices(Completion *completion, size_t count, LayerspanJob **jobs) {
    const OpenaiRequest *request = &completion->request;
    LayerspanClient *client = exchange_create_client(completion->exchange, request->options);
    for (size_t i = 0; client && i < count; i++) {
        OpenaiChoice *choice = &completion->choices[completion->count++];
        if (!openai_choice_open(choice, completion->exchange, request, client, i))
            return false;
        jobs[i] = choice->job;
        if (i % request->choices_per_prompt == 0)
            completion->prompt_tokens += layerspan_job_statistics(choice->job).input_tokens;
    }
    return client;
}

static bool start(Completion *completion) {
    const OpenaiRequest *request = &completion->request;
    size_t count = openai_prompt_count(request) * request->choices_per_prompt;
    if (!exchange_admit(completion->exchange, count))
        return false;
    completion->envelope = create_envelope(completion->exchange, request);
    completion->choices = calloc(count, sizeof *completion->choices);
    completion->unfinished = count;
    LayerspanJob **jobs = calloc(count, sizeof(LayerspanJob *));
    bool ok = completion->envelope && completion->choices && jobs;
    if (!ok)
        exchange_out_of_memory(completion->exchange);
    else if ((ok = open_choices(completion, count, jobs)))
        layerspan_jobs_start(jobs, count);
    free(jobs);
    return ok;
}

static bool advance(Completion *completion, OpenaiChoice *choice) {
    bool ok = openai_choice_advance(choice, completion->exchange, &completion->request);
    completion->unfinished -= !choice->job;
    return ok;
}

static json_t *describe_choice(const Completion *completion, const OpenaiChoice *choice,
                               LayerspanText text, bool with_role) {
    const OpenaiRequest *request = &completion->request;
    json_t *content = json_stringn(text.data, text.bytes);
    if (request->chat)
        content = json_pack("{ss* so}", "role", with_role ? "assistant" : NULL, "content", content);
    const char *chat_key = request->stream ? "delta" : "message";
    const char *reason = choice->cut ? "length" : "stop";
    return json_pack("{sI so sn ss? sO*}", "index", (json_int_t)(choice - completion->choices),
                     request->chat ? chat_key : "text", content, "logprobs", "finish_reason",
                     choice->job ? NULL : reason, "warnings",
                     choice->job ? NULL : choice->warnings);
}

static bool set_key(Completion *completion, const char *key, json_t *value) {
    return !json_object_set_new(completion->envelope, key, value) ||
           exchange_out_of_memory(completion->exchange);
}

static bool set_usage(Completion *completion) {
    json_int_t prompt_tokens = (json_int_t)completion->prompt_tokens, tokens = 0;
    for (size_t i = 0; i < completion->count; i++)
        tokens += (json_int_t)completion->choices[i].tokens;
    return set_key(completion, "usage",
                   json_pack("{sI sI sI}", "prompt_tokens", prompt_tokens, "completion_tokens",
                             tokens, "total_tokens", prompt_tokens + tokens));
}

static bool wait_for_choices(Completion *completion) {
    do {
        for (size_t i = 0; i < completion->count; i++)
            if (completion->choices[i].job && !advance(completion, &completion->choices[i]))
                return false;
    } while (completion->unfinished && exchange_wait(completion->exchange));
    return !completion->unfinished;
}

static void reply_whole(Completion *completion) {
    if (!wait_for_choices(completion) || !set_key(completion, "choices", json_array()))
        return;
    json_t *list = json_object_get(completion->envelope, "choices");
    for (size_t i = 0; i < completion->count; i++) {
        OpenaiChoice *choice = &completion->choices[i];
        LayerspanText text = openai_choice_take(choice, &completion->request);
        if (json_array_append_new(list, describe_choice(completion, choice, text, true))) {
            exchange_out_of_memory(completion->exchange);
            return;
        }
    }
    if (set_usage(completion))
        exchange_reply_json(completion->exchange, 200, json_incref(completion->envelope));
}

/* If memory runs out here, the connection is cut. */
static bool write_event(const Completion *completion, Buffer *out) {
    return buffer_add(out, "data: ", strlen("data: ")) &&
           buffer_add_json(out, completion->envelope) && buffer_add(out, "\n", 1);
}

static bool write_choice(Completion *completion, json_t *choice, Buffer *out) {
    return set_key(completion, "choices", json_pack("[o]", choice)) && write_event(completion, out);
}

/* OpenAI's client needs to meet the choices in order, whichever has text first. */
static bool write_roles(Completion *completion, Buffer *out) {
    for (size_t i = 0; i < completion->count; i++) {
        json_t *choice =
            describe_choice(completion, &completion->choices[i], (LayerspanText){"", 0}, true);
        if (!write_choice(completion, choice, out))
            return false;
    }
    completion->has_sent_roles = true;
    return true;
}

/* Waits until some choice has news, and writes an event for each that has. */
static bool write_news(Completion *completion, Buffer *out) {
    bool written = false;
    do {
        for (size_t i = 0; i < completion->count; i++) {
            OpenaiChoice *choice = &completion->choices[i];
            if (!choice->job)
                continue;
            if (!advance(completion, choice))
                return false;
            LayerspanText text = openai_choice_take(choice, &completion->request);
            if (!text.bytes && choice->job)
                continue;
            if (!write_choice(completion, describe_choice(completion, choice, text, false), out))
                return false;
            written = true;
        }
    } while (!written && exchange_wait(completion->exchange));
    return written;
}

static bool write_usage(Completion *completion, Buffer *out) {
    return set_key(completion, "choices", json_array()) && set_usage(completion) &&
           write_event(completion, out);
}

static bool produce(void *state, Buffer *out) {
    Completion *completion = state;
    bool ok = completion->request.chat && !completion->has_sent_roles ? write_roles(completion, out)
                                                                      : write_news(completion, out);
    if (ok && completion->unfinished)
        return true;
    if (ok && (!completion->request.include_usage || write_usage(completion, out)))
        buffer_print(out, "data: [DONE]\n\n");
    else if (!out->failed)
        buffer_print(out, "data: %s\n", exchange_stream_error(completion->exchange));
    return false;
}

static void complete(Exchange *exchange, bool chat) {
    Completion *completion = calloc(1, sizeof *completion);
    if (!completion) {
        exchange_out_of_memory(exchange);
        return;
    }
    completion->exchange = exchange;
    bool started = openai_request_read(exchange, chat, &completion->request) && start(completion);
    if (started && completion->request.stream) {
        exchange_reply_stream(exchange, "text/event-stream; charset=utf-8",
                              (ExchangeStream){produce, completion_destroy, completion});
        return;
    }
    if (started)
        reply_whole(completion);
    completion_destroy(completion);
}

void route_openai_completions(Exchange *exchange) {
    complete(exchange, false);
}

void route_openai_chat(Exchange *exchange) {
    complete(exchange, true);
}
