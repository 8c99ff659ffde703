#include "runtime/engine/attempt.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/engine/engine.h"
#include "runtime/text/loops.h"

enum {
    LONGER_FACTOR = 3,
    LOOP_NGRAM = 3,
    /* A request reserves cache for its longest answer, so a whole context would shut others out. */
    CHAT_NEW_TOKENS = 1024,
};

static const int32_t *input_of(const Job *job, size_t segment, size_t *count) {
    const Document *document = &job->document;
    *count = document->segments[segment].token_count;
    return *count ? document->tokens.ids + document->segments[segment].first_token : NULL;
}

/* A length that the user forces is left alone. */
static bool is_guarded(const Job *job) {
    return job->translation && job->client->settings.generation.min_new_tokens <= 0;
}

static int fitting_tokens(const Job *job, int input_length) {
    const Engine *engine = job->client->engine;
    return request_most_new_tokens(engine_model(engine), job->client->settings.generation.beams,
                                   input_length, engine->cache_slots);
}

/* The most new tokens of a guarded translation. Unlike max_new_tokens, a checkpoint's max_length
 * is a mere default, and would cut long sentences. */
static int new_token_limit(const Job *job, int input_length, Try try) {
    const Generation *generation = &job->client->settings.generation;
    int usual = loops_usual_tokens(input_length),
        given = generation_max_length(generation, engine_model(job->client->engine), 1) - 1;
    int most = generation->max_new_tokens != UNSET ? given : MAX(given, LONGER_FACTOR * usual);
    int fitting = fitting_tokens(job, input_length);
    return MIN(try == TRY_FIRST ? MIN(usual, most) : most,
               MIN(fitting, engine_model(job->client->engine)->positions));
}

static bool has_chat_limit(const Job *job) {
    return job->chat && job->client->settings.generation.max_new_tokens == UNSET;
}

int attempt_wanted_tokens(const Job *job) {
    const Generation *generation = &job->client->settings.generation;
    return has_chat_limit(job)
               ? MAX(CHAT_NEW_TOKENS, generation->min_new_tokens)
               : generation_max_length(generation, engine_model(job->client->engine), 1) - 1;
}

/* With beams, the plan has candidates for no more end tokens, so it takes another's place. */
static void end_at(Generation *generation, int32_t token) {
    if (generation_is_end(generation, token))
        return;
    generation->end_count += !generation->end_count ||
                             (generation->beams == 1 && generation->end_count < MAX_END_TOKENS);
    generation->end_tokens[generation->end_count - 1] = token;
}

static Generation generation_for(const Job *job, int input_length) {
    Generation generation = job->client->settings.generation;
    if (job->chat)
        end_at(&generation, job->client->engine->codec.chat.end_token);
    if (has_chat_limit(job))
        generation.max_new_tokens =
            MAX(MIN(attempt_wanted_tokens(job), fitting_tokens(job, input_length)), 1);
    return generation;
}

bool attempt_check(const Job *job, size_t segment, Error *error) {
    const Engine *engine = job->client->engine;
    const Description *model = engine_model(engine);
    size_t count;
    const int32_t *input = input_of(job, segment, &count);
    int length = MAX((int)count, 1);
    Generation of_chat; /* large, so not copied for each sentence of a book */
    const Generation *generation = &job->client->settings.generation;
    if (job->chat) {
        of_chat = generation_for(job, length);
        generation = &of_chat;
    }
    if (!request_check(model, generation, input, count, error))
        return false;
    return is_guarded(job) || request_max_slots(model, generation, length) <= engine->cache_slots ||
           error_set(error, STATUS_INVALID,
                     "after an input of %d tokens the cache has room for %d new ones; ask for "
                     "fewer, or load the model with a larger --max-new-tokens",
                     length, fitting_tokens(job, length));
}

Attempt *attempt_create(Job *job, size_t segment, Try try, Error *error) {
    Attempt *attempt = memory_alloc(1, sizeof *attempt, error);
    if (!attempt)
        return NULL;
    const Settings *settings = &job->client->settings;
    size_t count;
    const int32_t *input = input_of(job, segment, &count);
    *attempt = (Attempt){job, segment, try, generation_for(job, (int)count)};
    if (is_guarded(job))
        attempt->generation.max_new_tokens = new_token_limit(job, (int)count, try);
    if (try == TRY_WITHOUT_REPEATS)
        attempt->generation.no_repeat_ngram = LOOP_NGRAM;
    Request *request = attempt->request =
        request_create(engine_model(job->client->engine), &attempt->generation, input, count,
                       random_bits(settings->seed, job->number) + segment, error);
    if (request) {
        request->owner = attempt;
        request->watched = settings->stream && job_settles_by_token(job);
        int32_t **tokens = &job->outputs[segment].tokens;
        if (!request->watched ||
            (*tokens = memory_alloc(request->search->max_length, sizeof **tokens, error)))
            return attempt;
    }
    attempt_destroy(attempt);
    return NULL;
}

void attempt_destroy(Attempt *attempt) {
    request_destroy(attempt->request);
    free(attempt);
}

bool attempt_wants_retry(const Attempt *attempt, Try *next) {
    const Request *request = attempt->request;
    const Hypothesis *best = &request->search->best;
    if (request->outcome != OUTCOME_FINISHED || !is_guarded(attempt->job) ||
        attempt->try == TRY_WITHOUT_REPEATS)
        return false;
    bool loops = loops_found(request->source, request->source_length, best->tokens, best->count);
    *next = loops ? TRY_WITHOUT_REPEATS : TRY_LONGER;
    return loops || (best->cut && attempt->generation.max_new_tokens <
                                      new_token_limit(attempt->job, request->source_length, *next));
}

/* The earlier tokens may be being read. */
static void extend_output(Output *output, const int32_t *tokens, int count) {
    memcpy(output->tokens + output->count, tokens + output->count,
           (count - output->count) * sizeof *tokens);
    output->count = count;
}

bool attempt_keep_progress(const Attempt *attempt) {
    const Search *search = attempt->request->search;
    Output *output = &attempt->job->outputs[attempt->segment];
    int count = search->length - search->prompt_length;
    if (!search->live || count == output->count)
        return false;
    extend_output(output, search_beam(search, 0) + search->prompt_length, count);
    return true;
}

bool attempt_keep_result(const Attempt *attempt, Error *error) {
    const Request *request = attempt->request;
    if (request->outcome == OUTCOME_NOT_FINITE)
        return error_set(error, STATUS_INVALID,
                         "the model's output is not finite: its weights are damaged, or its values "
                         "overflow f16 (try --dtype f32)");
    if (request->outcome != OUTCOME_FINISHED)
        return error_set(error, STATUS_INVALID, "the decoding rules forbid every token");
    const Hypothesis *best = &request->search->best;
    Output *output = &attempt->job->outputs[attempt->segment];
    if (!output->tokens && !(output->tokens = memory_alloc(best->count, sizeof(int32_t), error)))
        return false;
    extend_output(output, best->tokens, best->count);
    output->score = best->score;
    output->cut = best->cut;
    output->looped = attempt->try == TRY_WITHOUT_REPEATS;
    output->done = true;
    return true;
}
