#include "runtime/server/openai_chat.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { SYSTEM, USER, ASSISTANT, SPEAKER_COUNT } Speaker;

_Static_assert((int)SPEAKER_COUNT <= OPENAI_MOST_TURN_STOPS, "each speaker has a stop string");

static const char *const turn_starts[SPEAKER_COUNT] = {"\nSystem:", "\nUser:", "\nAssistant:"};
static const struct {
    const char *name;
    Speaker speaker;
} roles[] = {{"system", SYSTEM}, {"developer", SYSTEM}, {"user", USER}, {"assistant", ASSISTANT}};

/* SPEAKER_COUNT for another role. */
static Speaker speaker_of(const json_t *message) {
    const char *role = json_string_value(json_object_get(message, "role"));
    for (size_t i = 0; role && i < sizeof roles / sizeof *roles; i++)
        if (strcmp(role, roles[i].name) == 0)
            return roles[i].speaker;
    return SPEAKER_COUNT;
}

static const char *text_of_part(const json_t *part) {
    const char *type = json_string_value(json_object_get(part, "type"));
    return type && strcmp(type, "text") == 0 ? json_string_value(json_object_get(part, "text"))
                                             : NULL;
}

static bool is_text(const json_t *content) {
    for (size_t i = 0; i < json_array_size(content); i++)
        if (!text_of_part(json_array_get(content, i)))
            return false;
    return !content || json_is_string(content) || json_is_array(content);
}

static bool refuse(Exchange *exchange, size_t index, const char *key, const char *rule) {
    char parameter[64];
    snprintf(parameter, sizeof parameter, "messages[%zu].%s", index, key);
    return exchange_fail_about(exchange, 400, parameter, NULL, "%s %s", parameter, rule);
}

static bool check_message(Exchange *exchange, const json_t *message, size_t index) {
    if (speaker_of(message) == SPEAKER_COUNT)
        return refuse(exchange, index, "role", "must be system, developer, user or assistant");
    if (json_array_size(json_object_get(message, "tool_calls")))
        return refuse(exchange, index, "tool_calls", "is not supported");
    return is_text(openai_given(message, "content")) ||
           refuse(exchange, index, "content", "must be a string, or an array of text parts");
}

static void write_content(Buffer *out, const json_t *message) {
    const json_t *content = json_object_get(message, "content");
    if (json_is_string(content))
        buffer_add(out, json_string_value(content), json_string_length(content));
    for (size_t i = 0; i < json_array_size(content); i++)
        buffer_print(out, "%s%s", i ? "\n" : "", text_of_part(json_array_get(content, i)));
}

static void write_transcript(Buffer *out, const json_t *messages) {
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        Speaker speaker = speaker_of(message);
        assert(speaker < SPEAKER_COUNT);
        buffer_print(out, "%s ", turn_starts[speaker] + (i == 0));
        write_content(out, message);
    }
    buffer_print(out, "%s", turn_starts[ASSISTANT]);
}

static bool add_prompt(OpenaiRequest *request, void (*write)(Buffer *, const json_t *),
                       const json_t *source) {
    Buffer text = {0};
    write(&text, source);
    bool ok = !text.failed &&
              !json_array_append_new(request->prompts,
                                     json_stringn(text.data ? text.data : "", text.bytes));
    free(text.data);
    return ok;
}

static bool add_messages(OpenaiRequest *request, const json_t *messages) {
    request->messages = calloc(json_array_size(messages), sizeof *request->messages);
    for (size_t i = 0; request->messages && i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        if (!add_prompt(request, write_content, message))
            return false;
        request->messages[i] =
            (LayerspanMessage){json_string_value(json_object_get(message, "role")),
                               openai_text(json_array_get(request->prompts, i))};
    }
    return request->messages;
}

bool openai_chat_format(Exchange *exchange, const json_t *messages, OpenaiRequest *request) {
    const json_t *question = NULL;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        if (!check_message(exchange, message, i))
            return false;
        question = speaker_of(message) == USER ? message : question;
    }
    LayerspanModel model = layerspan_engine_model(exchange_engine(exchange));
    request->transcript = !model.has_encoder && !model.has_chat_template;
    if (model.has_encoder ? !question : !json_array_size(messages))
        return exchange_fail_about(exchange, 400, "messages", NULL,
                                   "messages must be an array with a message from the user");
    if (model.has_chat_template)
        return add_messages(request, messages) || exchange_out_of_memory(exchange);
    if (!request->transcript)
        return add_prompt(request, write_content, question) || exchange_out_of_memory(exchange);
    for (int i = 0; i < SPEAKER_COUNT; i++)
        request->stops[request->stop_count++] =
            (LayerspanText){turn_starts[i], strlen(turn_starts[i])};
    return add_prompt(request, write_transcript, messages) || exchange_out_of_memory(exchange);
}
