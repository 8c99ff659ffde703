/* One input on its way through the model, with the cache slots that hold its tokens. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "runtime/decode/search.h"
#include "runtime/model/step.h"

typedef enum {
    OUTCOME_PENDING,
    OUTCOME_FINISHED, /* see search->best */
    OUTCOME_CANCELLED,
    OUTCOME_NOT_FINITE,
    OUTCOME_ALL_BANNED,
} Outcome;

typedef struct Request {
    Search *search;
    Outcome outcome;
    int source_length; /* the encoder's tokens; 0 without an encoder */
    int32_t *source;
    int max_slots; /* all that it can come to need */

    /* Its creator's. */
    void *owner;
    bool watched; /* so the runner tells of every step; only with one beam */

    /* The runner's. */
    _Atomic int64_t first_token_ns;  /* of clock_ns; 0 until then */
    TAILQ_ENTRY(Request) unanswered; /* until its first token */
    int added_length;                /* of its beams, before that */

    /* The rest is the scheduler's. */
    TAILQ_ENTRY(Request) link;
    bool admitted;
    bool encoding;  /* until the step that stores its source's keys has started */
    int32_t *slots; /* [slot_count] the source's, then the decoder's in order of use */
    int slot_count;
    int32_t *tables, *spare_tables; /* [beam][max_length] each token's slot */
    int cached;                     /* tokens of each beam that some step has taken */
    uint64_t steps_until;           /* it is named by no step from this number on */
    int head_row; /* of its first beam in its last step, or NO_HEAD_ROW if no result is due */
} Request;

enum { NO_HEAD_ROW = -1 };

/* Whether the model can take `input`: the encoder's if there is one, else the prompt. */
bool request_check(const Description *model, const Generation *generation, const int32_t *input,
                   size_t input_length, Error *error);

/* The input has passed that check, and is copied. Everything that the request will need is
 * allocated here. */
Request *request_create(const Description *model, const Generation *generation,
                        const int32_t *input, size_t input_length, uint64_t seed, Error *error);
void request_destroy(Request *request);

/* Readies it for another scheduler, when its own will never run again. It starts over, unless
 * it is watched: those tokens may have been read, so they stay, and only their cache is made anew.
 */
bool request_uproot(Request *request, Error *error);

/* The cache slots that are reserved for an input of this length. */
int request_max_slots(const Description *model, const Generation *generation, int input_length);

/* The reverse: the longest output that so many slots allow. */
int request_most_new_tokens(const Description *model, int beams, int input_length, int slots);

/* Over all inputs, the most cache slots, host memory, and words of a step for one beam. */
int request_worst_slots(const Description *model, const Generation *generation);
size_t request_worst_bytes(const Description *model, const Generation *generation);
int request_worst_row_words(const Description *model, const Generation *generation);
/* The last, over all decoding rules too. */
int request_any_row_words(const Description *model, const Generation *generation);

/* Moves the search on by its rows of a step's candidates, and the slot tables with it. */
void request_advance(Request *request, const Candidate *candidates, int stride);
