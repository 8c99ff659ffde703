/* The decoding rules of a run: the checkpoint's generation config under the user's options. */
#pragma once

#include <jansson.h>

#include "runtime/config/options.h"
#include "runtime/model/description.h"

enum { UNSET = -1, MAX_END_TOKENS = 8, MAX_BANNED_WORDS = 1024 };

/* In the order of the option's choices. */
typedef enum { STOP_WHEN_UNLIKELY, STOP_WHEN_FULL, STOP_WHEN_IMPOSSIBLE } EarlyStopping;

/* Lengths and tokens may be UNSET. max_length and min_length count the prompt. */
typedef struct {
    int beams;
    int max_length, max_new_tokens, min_length, min_new_tokens;
    float length_penalty;
    EarlyStopping early_stopping;
    int no_repeat_ngram;
    float repetition_penalty;
    bool renormalize; /* banned tokens take no share of the probability */
    bool sample;
    float temperature, top_p;
    int top_k;

    int start_token; /* opens the decoder's sequence when there is no prompt */
    int forced_first, forced_last;
    int end_count;
    int32_t end_tokens[MAX_END_TOKENS];
    int banned_words;
    int32_t
        banned[MAX_BANNED_WORDS]; /* token sequences that may not appear, each after its length */
} Generation;

/* Reads generation_config.json, or config.json where that is absent. A setting that would change
 * the output and is not supported is an error. */
bool generation_read(const json_t *config, const Description *model, Generation *generation,
                     Error *error);

bool generation_apply_options(Generation *generation, const Options *options, Error *error);

/* The length, prompt included, at which a sequence is cut. */
int generation_max_length(const Generation *generation, const Description *model,
                          int prompt_length);

/* How many candidates each row must yield. */
int generation_candidates(const Generation *generation);

bool generation_is_end(const Generation *generation, int32_t token);
