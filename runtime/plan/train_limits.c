#include "runtime/plan/train_limits.h"

#include <sys/param.h>

#include "base/memory.h"

enum {
    AMPLE_CPU_ROWS = 256, /* from here on, products are near their peak */
    AMPLE_GPU_ROWS = 16384,
    CPU_LOSS_ROWS = 128, /* a head is wide enough to be near it sooner */
    MOST_LOSS_ROWS = 2048,
    MOST_ROUND = 256,
};

/* What so many examples seldom exceed. Only their longest is known of how lengths spread. */
static double likely_rows(const TrainLoad *load, Side side, int examples) {
    double usual = load->usual[side], spread = fmin(load->longest[side] - usual, usual / 2);
    return examples * usual + sqrt(examples) * spread;
}

static bool holds(const TrainLoad *load, const int rows[static SIDES], int examples) {
    return likely_rows(load, SIDE_SOURCE, examples) <= rows[SIDE_SOURCE] &&
           likely_rows(load, SIDE_TARGET, examples) <= rows[SIDE_TARGET];
}

Rhythm train_limits_rhythm(const TrainLoad *load, int replicas, const TrainLimits *limits) {
    int own = howmany(load->batch_examples, replicas), packed = 1;
    for (int too_many = limits->examples + 1; too_many - packed > 1;) {
        int examples = (packed + too_many) / 2;
        *(holds(load, limits->rows, examples) ? &packed : &too_many) = examples;
    }
    int count = howmany(own, packed);
    return (Rhythm){{(double)own / count,
                     {load->usual[SIDE_SOURCE], load->usual[SIDE_TARGET]},
                     limits->loss_rows},
                    count,
                    howmany(count, limits->round)};
}

/* For a replica's `own` examples, so many at a time. */
static TrainLimits limits_for(const TrainPlanInput *input, int own, int examples) {
    TrainLimits limits = {.examples = examples, .loss_rows = ROW_ALIGN};
    int surely_packed = examples;
    for (Side side = 0; side < SIDES; side++) {
        int longest = limits.longest[side] = input->load.longest[side];
        if (!longest)
            continue;
        double likely = fmax(ceil(likely_rows(&input->load, side, examples)), longest);
        limits.rows[side] =
            input->micro_batch_tokens
                ? (int)fmin(MAX(input->micro_batch_tokens, longest), (double)own * longest)
                : (int)size_round_up((size_t)likely, ROW_ALIGN);
        limits.examples = MIN(limits.examples, limits.rows[side]);
        surely_packed = MIN(surely_packed, limits.rows[side] / longest);
    }
    limits.round = MIN(howmany(own, surely_packed), MOST_ROUND);
    return limits;
}

/* A micro-batch past the CPU's ample size never has more than half its logits at once. */
static int add_loss_rows(TrainLimits limits, bool any_gpu, TrainLimits *choices, int count) {
    int rows = (int)size_round_up(limits.rows[SIDE_TARGET], ROW_ALIGN);
    int most = any_gpu ? MIN(MAX(rows / 2, AMPLE_CPU_ROWS), MOST_LOSS_ROWS) : CPU_LOSS_ROWS;
    for (int chunks = MAX(howmany(rows, most / ROW_ALIGN * ROW_ALIGN), 1);; chunks *= 2) {
        limits.loss_rows = (int)size_round_up(howmany(rows, chunks), ROW_ALIGN);
        choices[count++] = limits;
        if (limits.loss_rows == ROW_ALIGN)
            return count;
    }
}

/* The examples that fill `ample_rows`, or else the room that the longest one needs anyway. */
static int most_examples(const TrainLoad *load, int own, int ample_rows) {
    double usual = fmax(fmax(load->usual[SIDE_SOURCE], load->usual[SIDE_TARGET]), 1);
    int examples = (int)ceil(ample_rows / usual);
    while (examples < own && holds(load, load->longest, examples + 1))
        examples++;
    return MIN(examples, own);
}

int train_limits_list(const TrainPlanInput *input, int replicas,
                      TrainLimits choices[static MAX_LIMIT_CHOICES]) {
    bool any_gpu = machine_cpu_places(input->machine) < input->machine->place_count;
    int own = howmany(input->load.batch_examples, replicas), count = 0;
    if (input->micro_batch_tokens) {
        count = add_loss_rows(limits_for(input, own, own), any_gpu, choices, count);
    } else {
        int most = most_examples(&input->load, own, any_gpu ? AMPLE_GPU_ROWS : AMPLE_CPU_ROWS);
        /* Each size is evened out over the micro-batches that it makes. */
        for (int examples = most; examples; examples = examples * 2 / 3) {
            examples = howmany(own, howmany(own, examples));
            count = add_loss_rows(limits_for(input, own, examples), any_gpu, choices, count);
        }
    }
    /* With one micro-batch at a time, no stage keeps more than one. */
    choices[count] = choices[count - 1];
    choices[count].round = 1;
    return count + 1;
}
