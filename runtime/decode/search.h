/* The search for one request's output. Greedy decoding and sampling are its one-beam case; they
 * differ only in the rule that ranks a row's candidates. */
#pragma once

#include "runtime/decode/generation.h"

typedef struct {
    const int32_t *tokens; /* after the prompt */
    int count;
    float score; /* log-probability over count to the power of the length penalty */
    bool cut;    /* ended by the length limit */
} Hypothesis;

/* A live beam and one more token. */
typedef struct {
    int parent;
    int32_t token;
    float score;
} Extension;

typedef struct {
    const Generation *generation;
    uint64_t seed;
    int prompt_length, max_length;
    int length;                     /* of every live beam */
    int live;                       /* beams; 0 once the search is over */
    int32_t *tokens, *spare_tokens; /* [beams][max_length] */
    float scores[MAX_BEAMS];
    int finished;               /* at most the number of beams */
    Extension ended[MAX_BEAMS]; /* [finished] best first, with normalised scores */
    Hypothesis best;            /* valid if any has finished */
    int32_t *best_tokens;
} Search;

/* Tokens that the rules force are appended at once, here and after each advance, so they cost no
 * step of their own. The generation must outlive the search. */
Search *search_create(const Generation *generation, const int32_t *prompt, int prompt_length,
                      int max_length, uint64_t seed, Error *error);
void search_destroy(Search *search);

static inline const int32_t *search_beam(const Search *search, int beam) {
    return search->tokens + (size_t)beam * search->max_length;
}

/* The rule for a live beam's next token; see rules_for_row. */
void search_rule(const Search *search, int beam, SelectRule *rule, int32_t *words,
                 int32_t *word_count);

/* Takes candidates[live][stride]. Afterwards, live beam b continues the earlier beam parents[b]. */
void search_advance(Search *search, const Candidate *candidates, int stride,
                    int parents[static MAX_BEAMS]);
