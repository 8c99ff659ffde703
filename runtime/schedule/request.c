#include "runtime/schedule/request.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/decode/rules.h"

int request_max_slots(const Description *model, const Generation *generation, int input_length) {
    int prompt_length = model->encoder.layers ? 1 : input_length;
    int new_tokens = generation_max_length(generation, model, prompt_length) - prompt_length;
    /* Beams share the prompt, and the last token is never read back. */
    return input_length + (model->encoder.layers ? 1 : 0) +
           generation->beams * MAX(new_tokens - 1, 0);
}

int request_most_new_tokens(const Description *model, int beams, int input_length, int slots) {
    return (slots - input_length - (model->encoder.layers ? 1 : 0)) / beams + 1;
}

/* The need is linear in the input's length, but for where the output meets the last position. */
int request_worst_slots(const Description *model, const Generation *generation) {
    int last = model->positions, bend = last + 1 - generation_max_length(generation, model, 1),
        worst = 0;
    const int lengths[] = {1, bend, bend + 1, last};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        worst = MAX(worst, request_max_slots(model, generation, MIN(MAX(lengths[i], 1), last)));
    return worst;
}

static int worst_length(const Description *model, const Generation *generation) {
    return generation_max_length(generation, model, model->encoder.layers ? 1 : model->positions);
}

size_t request_worst_bytes(const Description *model, const Generation *generation) {
    /* Two sets each of beams and of tables, the slots, and the best output. */
    size_t words = (5 * (size_t)generation->beams + 1) * worst_length(model, generation) +
                   2 * (size_t)model->positions;
    return sizeof(Request) + sizeof(Search) + words * sizeof(int32_t);
}

int request_worst_row_words(const Description *model, const Generation *generation) {
    int length = worst_length(model, generation);
    return (model->encoder.layers ? model->positions : 0) + length +
           rules_max_words(generation, length);
}

int request_any_row_words(const Description *model, const Generation *generation) {
    Generation any = *generation;
    any.max_new_tokens = model->positions;
    any.repetition_penalty = 2;
    any.no_repeat_ngram = 1;
    return request_worst_row_words(model, &any);
}

bool request_check(const Description *model, const Generation *generation, const int32_t *input,
                   size_t length, Error *error) {
    if (!length && (model->encoder.layers || generation->start_token == UNSET))
        return error_set(error, STATUS_INVALID, "the input is empty");
    bool shortened = model->positions < model->max_positions;
    if (length > (size_t)model->positions)
        return error_set(error, STATUS_INVALID,
                         "the input has %zu tokens, but %s only %d positions%s", length,
                         shortened ? "the plan holds" : "the model has", model->positions,
                         shortened ? "; --context sets that" : "");
    for (size_t i = 0; i < length; i++)
        if (input[i] < 0 || input[i] >= model->vocabulary)
            return error_set(error, STATUS_INVALID,
                             "the input holds token %d, but the model has only %d tokens", input[i],
                             model->vocabulary);
    int prompt_length = model->encoder.layers ? 1 : MAX((int)length, 1);
    int max_length = generation_max_length(generation, model, prompt_length);
    return max_length > prompt_length ||
           error_set(error, STATUS_INVALID,
                     "a prompt of %d tokens leaves no room under the model's max_length of %d; "
                     "give --max-new-tokens",
                     prompt_length, max_length);
}

static void settle_outcome(Request *request) {
    if (!request->search->live)
        request->outcome = request->search->finished ? OUTCOME_FINISHED : OUTCOME_ALL_BANNED;
}

Request *request_create(const Description *model, const Generation *generation,
                        const int32_t *input, size_t input_length, uint64_t seed, Error *error) {
    if (!input_length) {
        input = &generation->start_token;
        input_length = 1;
    }
    int source_length = model->encoder.layers ? (int)input_length : 0;
    int prompt_length = source_length ? 1 : (int)input_length;
    Search *search =
        search_create(generation, source_length ? &generation->start_token : input, prompt_length,
                      generation_max_length(generation, model, prompt_length), seed, error);
    if (!search)
        return NULL;
    int max_slots = request_max_slots(model, generation, (int)input_length);
    size_t table_words = (size_t)generation->beams * search->max_length;
    size_t words = source_length + max_slots + 2 * table_words;
    Request *request = memory_alloc(1, sizeof *request + words * sizeof(int32_t), error);
    if (!request) {
        search_destroy(search);
        return NULL;
    }
    int32_t *storage = (int32_t *)(request + 1);
    *request = (Request){.search = search,
                         .source_length = source_length,
                         .max_slots = max_slots,
                         .tables = storage,
                         .spare_tables = storage + table_words,
                         .slots = storage + 2 * table_words,
                         .source = storage + 2 * table_words + max_slots,
                         .head_row = NO_HEAD_ROW};
    memcpy(request->source, input, source_length * sizeof *input);
    settle_outcome(request);
    return request;
}

void request_destroy(Request *request) {
    if (request)
        search_destroy(request->search);
    free(request);
}

bool request_uproot(Request *request, Error *error) {
    Search *search = request->search;
    if (!request->outcome && !request->watched) {
        Search *fresh =
            search_create(search->generation, search_beam(search, 0), search->prompt_length,
                          search->max_length, search->seed, error);
        if (!fresh)
            return false;
        search_destroy(search);
        request->search = fresh;
    }
    request->first_token_ns = 0;
    request->admitted = request->encoding = false;
    request->slot_count = request->cached = 0;
    request->steps_until = 0;
    request->head_row = NO_HEAD_ROW;
    return true;
}

void request_advance(Request *request, const Candidate *candidates, int stride) {
    Search *search = request->search;
    for (int beam = 0; beam < search->live; beam++) {
        if (!isfinite(candidates[beam * stride].log_sum_exp)) {
            request->outcome = OUTCOME_NOT_FINITE;
            return;
        }
    }
    int parents[MAX_BEAMS];
    search_advance(search, candidates, stride, parents);
    int32_t *previous = request->tables;
    for (int beam = 0; beam < search->live; beam++)
        memcpy(request->spare_tables + (size_t)beam * search->max_length,
               previous + (size_t)parents[beam] * search->max_length,
               request->cached * sizeof *previous);
    request->tables = request->spare_tables;
    request->spare_tables = previous;
    settle_outcome(request);
}
