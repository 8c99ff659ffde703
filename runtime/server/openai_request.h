/* The body of a request for completions or chat completions, checked. */
#pragma once

#include "runtime/server/exchange.h"

/* OpenAI takes 4 stop strings, but clients of other servers send more. */
enum { OPENAI_MOST_STOPS = 16, OPENAI_MOST_TURN_STOPS = 3 };

typedef struct {
    bool chat, stream, include_usage, echo;
    bool transcript;            /* the prompt ends in a speaker's name, so spaces will follow it */
    json_t *prompts;            /* strings, or arrays of token ids; owned */
    LayerspanMessage *messages; /* for a chat template, with `prompts` as their contents; owned */
    LayerspanOptions *options;  /* for the client; owned */
    size_t choices_per_prompt;
    uint64_t first_job_number; /* holds the bits of the seed that the option has no room for */
    LayerspanText stops[OPENAI_MOST_STOPS + OPENAI_MOST_TURN_STOPS]; /* last as the exchange does */
    size_t stop_count;
} OpenaiRequest;

/* Fails as the exchange's functions do. Release the request in either case. */
bool openai_request_read(Exchange *exchange, bool chat, OpenaiRequest *request);
void openai_request_release(OpenaiRequest *request);

static inline size_t openai_prompt_count(const OpenaiRequest *request) {
    return request->messages ? 1 : json_array_size(request->prompts);
}

/* A key's value, or NULL if it is absent or null. */
static inline json_t *openai_given(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static inline LayerspanText openai_text(const json_t *string) {
    return (LayerspanText){json_string_value(string), json_string_length(string)};
}
