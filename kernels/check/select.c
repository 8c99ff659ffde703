/* Checks of select. Logits lie on a grid, so that two are either equal or too far apart for
 * rounding to swap them, and the tokens must match exactly. */
#include <string.h>

#include "base/memory.h"
#include "kernels/check/cases.h"
#include "kernels/check/reference.h"
#include "kernels/check/values.h"

enum { GRID_STEPS = 256, MAX_RAISED_EDITS = 8 };

typedef struct {
    const SelectCase *shape;
    Buffer *logits, *rules, *words, *output, *scratch;
    int max_candidates;
} State;

static int banned_count(const SelectRule *rule, int vocabulary) {
    if (rule->banned == BAN_ALL)
        return vocabulary;
    return rule->banned < 0 ? vocabulary + rule->banned : rule->banned;
}

/* Logistic, which makes the probabilities fall off by rank much as a language's do. */
static float draw_logit(Trial *trial, Logits kind, int token) {
    float unit = trial_random_unit(trial);
    float logit = roundf(logf(unit / (1 - unit)) * GRID_STEPS) / GRID_STEPS;
    switch (kind) {
    case LOGITS_HIGH:
        return logit + 100;
    case LOGITS_LOW:
        return logit - 100;
    case LOGITS_TIED:
        return roundf(logit);
    case LOGITS_EQUAL:
        return 1.5f;
    case LOGITS_RISING:
        return (float)token / 4096;
    case LOGITS_MASKED:
        return token % 10 == 7 ? logit : -INFINITY;
    case LOGITS_ALL_NAN:
        return NAN;
    default:
        return logit;
    }
}

/* Makes a token a contender, so that it shows if a kernel mistreats it. */
static void raise_logit(Trial *trial, Logits kind, float *logit, float highest) {
    if (kind != LOGITS_EQUAL && kind != LOGITS_ALL_NAN)
        *logit = highest + (float)(trial_random_below(trial, 8) - 4) / 4;
}

static void fill_logits(Trial *trial, const State *state, int row, const int32_t *edits) {
    const SelectRule *rule = (const SelectRule *)state->rules->at[ON_HOST] + row;
    Logits kind = state->shape->rows[row].logits;
    int vocabulary = state->shape->vocabulary;
    float *logits = buffer_host_row(state->logits, row), highest = -INFINITY;
    for (int token = 0; token < vocabulary; token++) {
        logits[token] = draw_logit(trial, kind, token);
        highest = fmaxf(highest, logits[token]);
    }
    raise_logit(trial, kind, &logits[row % 2 ? 0 : vocabulary - 1], highest);
    for (int i = 0; i < rule->penalized && i < MAX_RAISED_EDITS; i++)
        raise_logit(trial, kind, &logits[edits[rule->penalized - 1 - i]], highest);
    for (int i = 0; i < rule->banned && i < MAX_RAISED_EDITS; i++)
        raise_logit(trial, kind, &logits[edits[rule->penalized + rule->banned - 1 - i]], highest);
    if (kind == LOGITS_ONE_NAN || kind == LOGITS_ONE_INFINITY)
        logits[trial_random_below(trial, vocabulary)] = kind == LOGITS_ONE_NAN ? NAN : INFINITY;
}

/* The first banned token is also penalised. In a short list, the second repeats it. */
static void fill_edits(const SelectRule *rule, int vocabulary, const int32_t *shuffled_tokens,
                       int32_t *edits) {
    int32_t *banned = edits + rule->penalized;
    for (int i = 0; i < rule->penalized; i++)
        edits[i] = shuffled_tokens[i];
    for (int i = 0; i < rule->banned; i++)
        banned[i] = shuffled_tokens[(vocabulary - i) % vocabulary];
    if (rule->banned > 2 && rule->banned < vocabulary / 2)
        banned[1] = banned[0];
}

static void fill_rows(Trial *trial, const State *state, int32_t *shuffled_tokens) {
    SelectRule *rules = state->rules->at[ON_HOST];
    int32_t *words = state->words->at[ON_HOST];
    int vocabulary = state->shape->vocabulary, used = 1;
    for (int row = 0; row < state->shape->row_count; row++) {
        SelectRule *rule = &rules[row];
        *rule = state->shape->rows[row].rule;
        rule->seed = random_bits(trial->seed, trial->draws++);
        rule->edits = used;
        rule->banned = banned_count(rule, vocabulary);
        rule->penalty = rule->penalty > 0 ? rule->penalty : 1;
        rule->temperature = rule->temperature > 0 ? rule->temperature : 1;
        rule->top_p = rule->top_p > 0 ? rule->top_p : 1;
        trial_permutation(trial, shuffled_tokens, vocabulary);
        fill_edits(rule, vocabulary, shuffled_tokens, words + used);
        fill_logits(trial, state, row, words + used);
        used += rule->penalized + rule->banned;
    }
}

static bool run_select(Trial *trial, const void *context, Side side) {
    const State *state = context;
    SelectOp op = {
        .rows = state->shape->row_count,
        .vocabulary = state->shape->vocabulary,
        .logits = state->logits->at[side],
        .stride = (int)state->logits->width,
        .rules = state->rules->at[side],
        .words = state->words->at[side],
        .output = state->output->at[side],
        .max_candidates = state->max_candidates,
        .scratch = {state->scratch->at[side], state->scratch->bytes},
    };
    return side == ON_HOST ? reference_select(&op, trial->error)
                           : trial->device->backend->select(trial->device, &op, trial->error);
}

static bool candidates_agree(const Candidate *actual, const Candidate *expected) {
    if (!isfinite(expected->log_sum_exp))
        return !isfinite(actual->log_sum_exp);
    return actual->token == expected->token &&
           value_is_close(DTYPE_F32, actual->score, expected->score) &&
           value_is_close(DTYPE_F32, actual->key, expected->key) &&
           value_is_close(DTYPE_F32, actual->log_sum_exp, expected->log_sum_exp);
}

static bool compare_select(Trial *trial, const void *context) {
    const State *state = context;
    for (int row = 0; row < state->shape->row_count; row++) {
        for (int rank = 0; rank < state->shape->rows[row].rule.candidates; rank++) {
            int at = row * state->max_candidates + rank;
            const Candidate *actual = (const Candidate *)state->output->result + at;
            const Candidate *expected = (const Candidate *)state->output->at[ON_HOST] + at;
            if (!candidates_agree(actual, expected))
                return error_set(trial->error, STATUS_FAILED,
                                 "output[%d][%d] is {%d, %.9g, %.9g, %.9g}, but the reference has "
                                 "{%d, %.9g, %.9g, %.9g}",
                                 row, rank, actual->token, actual->score, actual->key,
                                 actual->log_sum_exp, expected->token, expected->score,
                                 expected->key, expected->log_sum_exp);
        }
    }
    return true;
}

bool check_select(Trial *trial, const Case *test) {
    State state = {.shape = &test->select};
    int rows = test->select.row_count, vocabulary = test->select.vocabulary;
    size_t words = 1; /* unused, so that no row's edits start at 0 */
    for (int row = 0; row < rows; row++) {
        const SelectRule *rule = &test->select.rows[row].rule;
        words += rule->penalized + banned_count(rule, vocabulary);
        if (rule->candidates > state.max_candidates)
            state.max_candidates = rule->candidates;
    }
    state.logits = trial_rows(trial, "logits", ROLE_OUTPUT, DTYPE_F32, rows,
                              (int)size_round_up(vocabulary, MATRIX_BLOCK_OUTPUTS));
    state.rules = trial_bytes(trial, "rules", ROLE_INPUT, rows * sizeof(SelectRule));
    state.words = trial_bytes(trial, "words", ROLE_INPUT, words * sizeof(int32_t));
    state.output =
        trial_bytes(trial, "output", ROLE_OUTPUT, sizeof(Candidate) * rows * state.max_candidates);
    state.scratch =
        trial_bytes(trial, "scratch", ROLE_OUTPUT,
                    trial->device->backend->sizes->select_scratch_bytes(
                        rows, vocabulary, state.max_candidates, trial->device->threads));
    AUTO_FREE int32_t *shuffled_tokens = memory_alloc(vocabulary, sizeof(int32_t), trial->error);
    if (!shuffled_tokens || !trial_allocate(trial))
        return false;

    fill_rows(trial, &state, shuffled_tokens);
    return trial_run(trial, &(TrialSteps){.run = run_select, .compare = compare_select}, &state);
}
