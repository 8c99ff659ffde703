/* One answer to one prompt: reads its job, and ends the text before the first stop string. */
#pragma once

#include "runtime/server/openai_request.h"

typedef struct {
    LayerspanJob *job; /* NULL once the choice is finished */
    Buffer text;
    size_t settled_bytes; /* no stop string can begin in these */
    size_t taken_bytes, tokens;
    bool stopped, cut;
    bool has_begun; /* some text has been taken */
    json_t *warnings;
} OpenaiChoice;

/* These two fail as the exchange's functions do. Release the choice in either case. */
bool openai_choice_open(OpenaiChoice *choice, Exchange *exchange, const OpenaiRequest *request,
                        LayerspanClient *client, size_t index);
/* Reads what the job has so far, without waiting. */
bool openai_choice_advance(OpenaiChoice *choice, Exchange *exchange, const OpenaiRequest *request);

/* The settled text since the last call, in whole characters. It lasts until the next advance. */
LayerspanText openai_choice_take(OpenaiChoice *choice, const OpenaiRequest *request);

void openai_choice_release(OpenaiChoice *choice);
