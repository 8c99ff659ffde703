/* The lowest score that top-k and top-p keep, found without sorting: a cheap bound leaves a small
 * pool of scores, and bisection over the floats finds the exact cut in it. */
#pragma once

#include "kernels/cpu/scores.h"

/* Numbers the floats in order, with 0 at 0. */
static float float_at_rank(int64_t rank) {
    uint32_t bits = (uint32_t)(rank < 0 ? -rank : rank);
    float size;
    memcpy(&size, &bits, sizeof size);
    return rank < 0 ? -size : size;
}

/* NULL weights are all 1. */
static double weight_above(const float *values, const float *weights, int count, float limit) {
    double total = 0;
    for (int first = 0; first < count; first += LOGIT_BLOCK) {
        Vector sum = {0};
        for (int i = first; i < min_int(first + LOGIT_BLOCK, count); i += LANES) {
            Vector weight = weights ? vector_load_first(weights + i, count - i, 0) : vector_of(1);
            sum += vector_choose(vector_load_first(values + i, count - i, -INFINITY) > limit,
                                 weight, vector_of(0));
        }
        total += vector_sum(sum);
    }
    return total;
}

/* The lowest finite float that has less than `budget` of the weight above it, or else +inf. */
static float bisect(const float *values, const float *weights, int count, double budget) {
    const int64_t infinity_rank = 0x7f800000;
    int64_t too_low = -infinity_rank, enough = infinity_rank;
    while (enough - too_low > 1) {
        int64_t middle = (too_low + enough) / 2;
        if (weight_above(values, weights, count, float_at_rank(middle)) < budget)
            enough = middle;
        else
            too_low = middle;
    }
    return float_at_rank(enough);
}

/* Returns how many scores of at least `lowest` it put in the pool. */
static int fill_pool(const Scores *scores, float lowest) {
    int count = 0;
    for (int block = 0; block < scores->blocks; block++) {
        if (scores->ceilings[block] < lowest)
            continue;
        for (int i = block * LOGIT_BLOCK, end = block_end(scores, block); i < end; i++) {
            float score = scores->values[i];
            scores->pool[count] = score;
            count += score >= lowest;
        }
    }
    return count;
}

static float top_k_cutoff(const Scores *scores, int top_k) {
    if (top_k == 1)
        return scores->highest;
    int count = fill_pool(scores, bisect(scores->ceilings, NULL, scores->blocks, top_k));
    return bisect(scores->pool, NULL, count, top_k);
}

static int fill_weighted_pool(const Scores *scores, float lowest) {
    int count = fill_pool(scores, lowest);
    for (int i = 0; i < count; i += LANES) {
        Vector score = vector_load_first(scores->pool + i, count - i, -INFINITY);
        vector_store(scores->pool_weights + i, vector_exp(score - scores->highest));
    }
    return count;
}

static float top_p_cutoff(const Scores *scores, float top_p) {
    /* The scores below this together hold less than 1 - top_p. */
    float lowest = scores->log_sum_exp + logf((1 - top_p) / (float)scores->count);
    int count = fill_weighted_pool(scores, lowest);
    double budget = top_p * scores->total;
    return fmaxf(lowest, bisect(scores->pool, scores->pool_weights, count, budget));
}

static float top_p_cutoff_above(const Scores *scores, float top_p, float lowest) {
    int count = fill_weighted_pool(scores, lowest);
    double budget = top_p * weight_above(scores->pool, scores->pool_weights, count, -INFINITY);
    return fmaxf(lowest, bisect(scores->pool, scores->pool_weights, count, budget));
}

/* The scores must be freshly scanned, and some must be finite. */
static float sampling_cutoff(const Scores *scores, const SelectRule *rule) {
    float lowest = rule->top_k ? top_k_cutoff(scores, rule->top_k) : -FLT_MAX;
    if (rule->top_p < 1)
        lowest = rule->top_k ? top_p_cutoff_above(scores, rule->top_p, lowest)
                             : top_p_cutoff(scores, rule->top_p);
    if (rule->keep_at_least && lowest > -FLT_MAX)
        lowest = fminf(lowest, top_k_cutoff(scores, rule->keep_at_least));
    return lowest;
}
