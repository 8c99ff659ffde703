/* A seeded simulation. A toy model stands in for the stages: its cache slots remember a token and
 * a position, and its next token is a hash of all that a row can see. A request must give the same
 * output under any load as it does alone. */
#include <stdlib.h>

#include "runtime/schedule/scheduler.h"
#include "tests/support/test.h"

enum { VOCABULARY = 12, POSITIONS = 80, REQUESTS = 60, MAX_LANES = 4, MAX_SLOTS = 4096, END = 2 };

/* Before anyone decodes, every request that fits may be encoded: two steps of two turns each. */
enum { STARVED_TURNS = 4 * 4 * (MAX_LANES - 1) + 2 * MAX_LANES };

typedef struct {
    int32_t token, position;
} Slot;

typedef struct {
    Limits limits;
    Scheduler *scheduler;
    Step *steps[MAX_LANES];
    int started, committed, most_in_flight, most_requests;
    Slot cache[MAX_SLOTS];
    Slot encoded[MAX_LANES][POSITIONS]; /* what each lane's step was given, or gave back */
} World;

static uint64_t hash_span(const World *world, const int32_t *slots, int count, uint64_t hash) {
    for (int i = 0; i < count; i++) {
        if (slots[i] >= world->limits.cache_slots || world->cache[slots[i]].position != i)
            ck_abort_msg("a slot table is out of order, or its slot was reused");
        hash = random_bits(hash, world->cache[slots[i]].token);
    }
    return hash;
}

static void rank_tokens(uint64_t hash, const SelectRule *rule, const int32_t *words,
                        Candidate *out) {
    float scores[VOCABULARY];
    for (int token = 0; token < VOCABULARY; token++)
        scores[token] = -4 * random_unit(hash, token);
    for (int i = 0; i < rule->banned; i++)
        scores[words[rule->edits + rule->penalized + i]] = -INFINITY;
    for (int rank = 0; rank < rule->candidates; rank++) {
        int best = 0;
        for (int token = 1; token < VOCABULARY; token++)
            best = scores[token] > scores[best] ? token : best;
        out[rank] = (Candidate){isinf(scores[best]) ? -1 : best, scores[best], scores[best]};
        scores[best] = -INFINITY;
    }
}

static void run_source_step(World *world, Step *step, Slot *rows) {
    StepArrays arrays = step_arrays(&world->limits, step);
    for (int i = 0; i < step->short_spans + step->long_spans; i++)
        for (int r = 0, first = arrays.spans[i].first_row; r < arrays.spans[i].rows; r++)
            rows[first + r] = (Slot){arrays.tokens[first + r], r};
    for (int row = 0; step->pass == PASS_CROSS && row < step->rows; row++)
        world->cache[arrays.words[row]] = rows[row];
}

static void run_decode_step(World *world, Step *step, Candidate *candidates) {
    const Limits *limits = &world->limits;
    StepArrays arrays = step_arrays(limits, step);
    uint64_t seen[POSITIONS] = {0};
    int rows = 0, spans = step->short_spans + step->long_spans;
    ck_assert(step->rows > 0 && step->rows <= limits->step_rows && spans <= limits->head_rows);
    for (int i = 0; i < spans; i++) {
        Span span = arrays.spans[i];
        const int32_t *slots = arrays.words + span.slots;
        ck_assert((span.rows <= SHORT_SPAN_ROWS) == (i < step->short_spans));
        for (int r = 0; r < span.rows; r++)
            world->cache[slots[span.past + r]] =
                (Slot){arrays.tokens[span.first_row + r], span.past + r};
        seen[span.first_row + span.rows - 1] = hash_span(world, slots, span.past + span.rows, 0);
        rows += span.rows;
    }
    ck_assert_int_eq(rows, step->rows); /* no padding */
    for (const Span *span = arrays.cross_spans; span < arrays.cross_spans + step->cross_spans;
         span++)
        for (int row = span->first_row; row < span->first_row + span->rows; row++)
            seen[row] = hash_span(world, arrays.words + span->slots, span->past, seen[row]);
    for (int i = 0; i < step->head_rows; i++)
        rank_tokens(seen[arrays.head_index[i]], &arrays.rules[i], arrays.words,
                    candidates + i * limits->max_candidates);
    world->most_requests = spans > world->most_requests ? spans : world->most_requests;
}

static World *world_create(Limits limits) {
    Error error;
    World *world = calloc(1, sizeof *world);
    world->limits = limits;
    assert_ok(world->scheduler = scheduler_create(&limits, &error), error);
    ck_assert_int_gt(limits.lanes, 0);
    for (int lane = 0; lane < limits.lanes; lane++)
        world->steps[lane] = malloc(step_bytes(&limits, limits.step_words));
    return world;
}

static void world_destroy(World *world) {
    for (int lane = 0; lane < MAX_LANES; lane++)
        free(world->steps[lane]);
    scheduler_destroy(world->scheduler);
    free(world);
}

/* Steps run as late as they can, which is when a slot that was freed too early gets overwritten. */
static bool world_turn(World *world) {
    int lanes = world->limits.lanes, in_flight = world->started - world->committed;
    world->most_in_flight = in_flight > world->most_in_flight ? in_flight : world->most_in_flight;
    int lane = world->started % lanes;
    if (scheduler_next_step(world->scheduler, world->steps[lane])) {
        if (world->steps[lane]->pass == PASS_CROSS)
            memmove(world->encoded[lane], world->encoded[(world->committed - 1) % lanes],
                    sizeof world->encoded[lane]);
        world->started++;
        return true;
    }
    if (!in_flight)
        return false;
    static Candidate candidates[POSITIONS * MAX_CANDIDATES];
    lane = world->committed++ % lanes;
    if (world->steps[lane]->pass == PASS_DECODE)
        run_decode_step(world, world->steps[lane], candidates);
    else
        run_source_step(world, world->steps[lane], world->encoded[lane]);
    scheduler_commit(world->scheduler, candidates);
    return true;
}

static Request *make_request(const Description *model, const Generation *generation,
                             uint64_t seed) {
    int32_t input[POSITIONS];
    int length = 1 + (int)(random_bits(seed, 1000) % (seed % 5 ? 12 : POSITIONS));
    for (int i = 0; i < length; i++)
        input[i] = (int32_t)(random_bits(seed, i) % VOCABULARY);
    Error error;
    Request *request = request_create(model, generation, input, length, seed, &error);
    assert_ok(request, error);
    return request;
}

static Limits make_limits(const Description *model, const Generation *generation, int overlap,
                          int requests_per_step, int spare_slots) {
    int head_rows = requests_per_step * generation->beams;
    return (Limits){.lanes = overlap + 1,
                    .overlap = overlap,
                    .step_rows = model->encoder.layers ? POSITIONS : 24,
                    .encode_rows = POSITIONS / 2,
                    .head_rows = head_rows,
                    .running_rows = head_rows * overlap,
                    .max_candidates = generation_candidates(generation),
                    .cache_slots = request_worst_slots(model, generation) + spare_slots,
                    .step_words = head_rows * request_worst_row_words(model, generation)};
}

static void assert_same_as_alone(const Description *model, const Generation *generation,
                                 uint64_t seed, const Request *request) {
    World *world = world_create(make_limits(model, generation, 1, 1, 0));
    Request *alone = make_request(model, generation, seed);
    scheduler_add(world->scheduler, alone);
    while (world_turn(world))
        continue;
    ck_assert_int_eq(request->outcome, alone->outcome);
    const Hypothesis *expected = &alone->search->best, *actual = &request->search->best;
    ck_assert_int_eq(actual->count, expected->count);
    ck_assert_mem_eq(actual->tokens, expected->tokens, expected->count * sizeof(int32_t));
    request_destroy(alone);
    world_destroy(world);
}

/* What must hold between any two turns. `waited` counts each request's turns without progress. */
static void check_invariants(const World *world, Request *const *requests, int count, int *waited,
                             int *progress) {
    bool held[MAX_SLOTS] = {0}, older_waits = false, older_runs = false;
    int reserved = 0, rows = 0;
    for (int i = 0; i < count; i++) {
        const Request *request = requests[i];
        bool named = request->steps_until > (uint64_t)world->committed;
        bool running = request->admitted && (!request->outcome || named || request->encoding);
        for (int slot = 0; slot < request->slot_count; slot++) {
            if (!running || held[request->slots[slot]])
                ck_abort_msg("a slot has leaked, or has two owners");
            held[request->slots[slot]] = true;
        }
        reserved += running ? request->max_slots : 0;
        rows += running ? request->search->generation->beams : 0;
        if (request->admitted && older_waits)
            ck_abort_msg("a request was admitted before an older one");
        /* The oldest always moves on soon, so each request does once its elders have ended. */
        int now = request->admitted + request->cached + request->search->length;
        waited[i] =
            now != progress[i] || older_runs || older_waits || request->outcome ? 0 : waited[i] + 1;
        progress[i] = now;
        if (waited[i] > STARVED_TURNS)
            ck_abort_msg("the oldest request starves");
        older_waits |= !request->admitted && !request->outcome;
        older_runs |= running;
    }
    if (reserved > world->limits.cache_slots || rows > world->limits.running_rows ||
        world->started - world->committed > world->limits.lanes)
        ck_abort_msg("a limit of the plan was passed");
}

START_TEST(load_changes_no_output) {
    int overlap = 1 + _i % 3;
    Description model = {
        .vocabulary = VOCABULARY, .positions = POSITIONS, .encoder.layers = _i % 2};
    Generation generation = {.beams = (int[]){1, 2, 4, 1, 5}[_i % 5],
                             .max_new_tokens = 14,
                             .min_new_tokens = 3,
                             .length_penalty = 1,
                             .no_repeat_ngram = _i % 4 ? 0 : 3,
                             .repetition_penalty = 1,
                             .start_token = END,
                             .forced_first = _i % 4 == 1 ? 7 : UNSET,
                             .forced_last = _i % 4 == 3 ? END : UNSET,
                             .end_count = 1,
                             .end_tokens = {END}};
    bool roomy = _i % 7 != 0;
    World *world = world_create(make_limits(&model, &generation, overlap, 4, roomy ? 1500 : 0));
    Request *requests[REQUESTS];
    int added = 0, ended = 0, waited[REQUESTS] = {0}, progress[REQUESTS] = {0};
    for (uint64_t turn = 0; world_turn(world) || added < REQUESTS; turn++) {
        check_invariants(world, requests, added, waited, progress);
        uint64_t dice = random_bits(_i, turn);
        for (int burst = dice % 8 ? 0 : 9; burst && added < REQUESTS; burst--, added++) {
            requests[added] = make_request(&model, &generation, _i * REQUESTS + added);
            scheduler_add(world->scheduler, requests[added]);
        }
        if (added && dice % 13 == 0)
            scheduler_cancel(world->scheduler, requests[(dice >> 20) % added / 3 * 3]);
    }
    while (scheduler_take_ended(world->scheduler))
        ended++;
    ck_assert_int_eq(ended, REQUESTS);
    for (int i = 0; i < REQUESTS; i++) {
        if (i % 3 || requests[i]->outcome != OUTCOME_CANCELLED)
            assert_same_as_alone(&model, &generation, _i * REQUESTS + i, requests[i]);
        request_destroy(requests[i]);
    }
    if (roomy) {
        ck_assert_int_ge(world->most_in_flight, overlap);
        ck_assert_int_gt(world->most_requests, generation.beams);
    }
    world_destroy(world);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("schedule");
    tcase_add_loop_test(test_add_case(suite, "simulation"), load_changes_no_output, 0, 60);
    return suite;
}
