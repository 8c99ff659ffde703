/* Turns the decoding rules into what a device does to one row of logits. */
#pragma once

#include "runtime/decode/generation.h"

typedef struct {
    const int32_t *tokens; /* the decoder's whole sequence */
    int length, prompt_length;
} History;

/* Fills the rule, except its seed. Its edits go into `words` from index *word_count, which grows.
 */
void rules_for_row(const Generation *generation, History history, SelectRule *rule, int32_t *words,
                   int32_t *word_count);

/* The most words that one row of this length takes. */
int rules_max_words(const Generation *generation, int length);
