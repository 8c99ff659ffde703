#include "runtime/decode/search.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/decode/rules.h"

/* Without beams, a device ranks raw logits. */
static float log_probability(const Generation *generation, const Candidate *candidate) {
    if (generation->beams > 1)
        return candidate->score;
    float temperature = generation->sample ? generation->temperature : 1;
    return candidate->score * temperature - candidate->log_sum_exp;
}

/* Merges the rows, each already in order, into the best few of all. */
static int rank_extensions(const Search *search, const Candidate *candidates, int stride,
                           Extension *ranked) {
    int wanted = generation_candidates(search->generation), taken[MAX_BEAMS] = {0}, count = 0;
    for (; count < wanted; count++) {
        int best = -1;
        float best_key = -INFINITY;
        for (int beam = 0; beam < search->live; beam++) {
            float key = search->scores[beam] + candidates[beam * stride + taken[beam]].key;
            if (key > best_key) {
                best = beam;
                best_key = key;
            }
        }
        if (best < 0)
            break;
        const Candidate *candidate = &candidates[best * stride + taken[best]++];
        ranked[count] =
            (Extension){best, candidate->token,
                        search->scores[best] + log_probability(search->generation, candidate)};
    }
    return count;
}

static float normalized(const Search *search, float score, int length) {
    return score / (float)pow(length - search->prompt_length, search->generation->length_penalty);
}

/* Keeps the extensions in order of score, and at most `capacity` of them. */
static void insert_by_score(Extension *kept, int *count, int capacity, Extension extension) {
    int at = *count;
    for (; at > 0 && kept[at - 1].score < extension.score; at--)
        if (at < capacity)
            kept[at] = kept[at - 1];
    if (at < capacity)
        kept[at] = extension;
    *count += *count < capacity;
}

static void finish(Search *search, Extension extension, bool cut) {
    int earlier = search->length - search->prompt_length;
    extension.score = normalized(search, extension.score, search->length + 1);
    if (!search->finished || extension.score > search->best.score) {
        memcpy(search->best_tokens, search_beam(search, extension.parent) + search->prompt_length,
               earlier * sizeof(int32_t));
        search->best_tokens[earlier] = extension.token;
        search->best = (Hypothesis){search->best_tokens, earlier + 1, extension.score, cut};
    }
    insert_by_score(search->ended, &search->finished, search->generation->beams, extension);
}

static bool is_settled(const Search *search) {
    const Generation *generation = search->generation;
    if (search->finished < generation->beams)
        return false;
    bool may_grow =
        generation->early_stopping == STOP_WHEN_IMPOSSIBLE && generation->length_penalty > 0;
    float hope =
        normalized(search, search->scores[0], may_grow ? search->max_length : search->length);
    return generation->early_stopping == STOP_WHEN_FULL ||
           hope <= search->ended[search->finished - 1].score;
}

static void extend(Search *search, const Extension *ranked, int count, bool forced, int *parents) {
    const Generation *generation = search->generation;
    bool at_limit = search->length + 1 == search->max_length;
    Extension running[MAX_BEAMS];
    int live = 0;
    for (int rank = 0; rank < count; rank++) {
        bool ends = generation_is_end(generation, ranked[rank].token);
        if (!ends && !at_limit)
            insert_by_score(running, &live, generation->beams, ranked[rank]);
        else if (rank < generation->beams)
            finish(search, ranked[rank], at_limit && (forced || !ends));
    }
    for (int beam = 0; beam < live; beam++) {
        int32_t *tokens = search->spare_tokens + (size_t)beam * search->max_length;
        memcpy(tokens, search_beam(search, running[beam].parent), search->length * sizeof *tokens);
        tokens[search->length] = running[beam].token;
        search->scores[beam] = running[beam].score;
        parents[beam] = running[beam].parent;
    }
    int32_t *previous = search->tokens;
    search->tokens = search->spare_tokens;
    search->spare_tokens = previous;
    search->length++;
    search->live = live && !is_settled(search) ? live : 0;
}

static int32_t forced_token(const Search *search) {
    const Generation *generation = search->generation;
    if (search->length + 1 == search->max_length && generation->forced_last != UNSET)
        return generation->forced_last;
    return search->length == 1 ? generation->forced_first : UNSET;
}

/* A forced token is certain, so it adds nothing to a score and leaves the beams in order. */
static void append_forced(Search *search) {
    while (search->live && forced_token(search) != UNSET) {
        Extension ranked[MAX_BEAMS];
        int parents[MAX_BEAMS];
        for (int beam = 0; beam < search->live; beam++)
            ranked[beam] = (Extension){beam, forced_token(search), search->scores[beam]};
        extend(search, ranked, search->live, true, parents);
    }
}

Search *search_create(const Generation *generation, const int32_t *prompt, int prompt_length,
                      int max_length, uint64_t seed, Error *error) {
    assert(max_length > prompt_length);
    size_t set = (size_t)generation->beams * max_length;
    Search *search =
        memory_alloc(1, sizeof *search + (2 * set + max_length) * sizeof(int32_t), error);
    if (!search)
        return NULL;
    int32_t *storage = (int32_t *)(search + 1);
    *search = (Search){.generation = generation,
                       .seed = seed,
                       .prompt_length = prompt_length,
                       .max_length = max_length,
                       .length = prompt_length,
                       .live = 1,
                       .tokens = storage,
                       .spare_tokens = storage + set,
                       .best_tokens = storage + 2 * set};
    memcpy(search->tokens, prompt, prompt_length * sizeof *prompt);
    append_forced(search);
    return search;
}

void search_destroy(Search *search) {
    free(search);
}

void search_rule(const Search *search, int beam, SelectRule *rule, int32_t *words,
                 int32_t *word_count) {
    History history = {search_beam(search, beam), search->length, search->prompt_length};
    rules_for_row(search->generation, history, rule, words, word_count);
    rule->seed = random_bits(search->seed, (uint64_t)search->length * MAX_BEAMS + beam);
}

void search_advance(Search *search, const Candidate *candidates, int stride,
                    int parents[static MAX_BEAMS]) {
    Extension ranked[MAX_CANDIDATES];
    int count = rank_extensions(search, candidates, stride, ranked);
    extend(search, ranked, count, false, parents);
    append_forced(search);
}
