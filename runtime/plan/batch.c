#include "runtime/plan/batch.h"

#include <sys/param.h>

#include "runtime/ranks/ranks.h"
#include "runtime/schedule/request.h"

enum {
    TYPICAL_TOKENS = 32,       /* in and out: the workload that plans are timed for */
    CACHED_INPUT_TOKENS = 128, /* a full batch fits the cache with inputs up to this long */
    PROMPT_STEP_ROWS = 1024,
    MOST_ROW_WORDS = 8192, /* a step takes fewer rows than it could if they need more */
    MAX_CPU_ROWS = 256,
    MAX_GPU_ROWS = 512,
};

static int step_rows_for(const Description *model) {
    /* The encoder takes an input whole; a prompt can be read in parts. */
    int rows = model->encoder.layers ? model->positions : MIN(model->positions, PROMPT_STEP_ROWS);
    return MAX(rows, 2 * MAX_BEAMS);
}

static bool has_gpu(const Site *site, const Replica *replica) {
    for (int w = 0; w < replica->worker_count; w++)
        if (site_place(site, replica->workers[w].place)->is_gpu)
            return true;
    return false;
}

/* Past this many rows, a step gets no faster for each. */
static int efficient_rows(const Site *site, const Replica *replica) {
    return MIN(has_gpu(site, replica) ? MAX_GPU_ROWS : MAX_CPU_ROWS,
               step_rows_for(&site->input.program->description));
}

static int most_requests(const Site *site, const Replica *replica) {
    return efficient_rows(site, replica) / site->input.generation->beams;
}

/* 1, then 1, 2, 3, 4, 6, 8, 12, 16 and so on. */
static int requests_in_step(int batch) {
    return batch < 3 ? MAX(batch, 1) : (3 + (batch - 3) % 2) << (batch - 3) / 2;
}

int batch_count(const Site *site, const Replica *replica) {
    int last = 1;
    while (requests_in_step(last) < most_requests(site, replica))
        last++;
    /* A GPU step is short enough for the host's turn to matter, so its largest batch keeps the
     * spare lane full too. */
    return last + 1 + has_gpu(site, replica);
}

/* The part of a decode step's round that is spent between ranks, for each part spent computing. */
static double transit_share(const Site *site, const Replica *replica, int rows) {
    const Program *program = site->input.program;
    const Machine *machine = site->input.machine;
    double values = 0, steps_per_second = 0, transit_seconds = 0;
    for (const Weight *w = program->weights; w < program->weights + program->weight_count; w++)
        if (w->layer >= program->description.encoder.layers)
            values += (double)w->outputs * w->inputs;
    int rank = LEADER;
    for (int w = 0; w < replica->worker_count; w++) {
        const Place *place = site_place(site, replica->workers[w].place);
        const Rates *rates = &site->shares[replica->workers[w].place].rates;
        steps_per_second +=
            1 / (2 * values * rows / rates->flops_per_second +
                 values * (double)dtype_bytes(place->dtype) / rates->bytes_per_second);
        LinkCost link = machine_rank_link(machine, rank, place->rank);
        double bytes = w ? (double)layout_stream_bytes(program, rows) : 0;
        transit_seconds += link.seconds + bytes / link.bytes_per_second;
        rank = place->rank;
    }
    transit_seconds += machine_rank_link(machine, rank, LEADER).seconds;
    return transit_seconds * steps_per_second / replica->worker_count;
}

/* Enough to keep every worker busy at any batch size, since a revision must not change the lanes.
 */
static int overlapping_steps(const Site *site, const Replica *replica) {
    const double negligible_share = 0.03;
    int workers = replica->worker_count;
    if (!site->input.machine->cluster)
        return workers;
    double share = fmax(transit_share(site, replica, 1),
                        transit_share(site, replica, efficient_rows(site, replica)));
    double in_transit = fmin(ceil((share - negligible_share) * workers), MOST_STEPS_IN_TRANSIT);
    return MIN(workers + MAX((int)in_transit, 0), MAX_STAGES);
}

static int steps_at_once(const Site *site, const Replica *replica, int batch) {
    bool fills_spare_lane = has_gpu(site, replica) && batch == batch_count(site, replica) - 1;
    return batch ? overlapping_steps(site, replica) + fills_spare_lane : 1;
}

void batch_set(const Site *site, int batch, Replica *replica) {
    const Description *model = &site->input.program->description;
    const Generation *generation = site->input.generation;
    int in_step = MIN(requests_in_step(batch), most_requests(site, replica));
    int requests = in_step * steps_at_once(site, replica, batch),
        head_rows = in_step * generation->beams;
    int step_rows = step_rows_for(model);
    int64_t typical_slots =
        request_max_slots(model, generation, MIN(CACHED_INPUT_TOKENS, model->positions / 2 + 1));
    int worst_slots = request_worst_slots(model, generation);
    int step_words =
        MAX(head_rows * MIN(request_worst_row_words(model, generation), MOST_ROW_WORDS),
            generation->beams * request_any_row_words(model, generation));
    int overlap = overlapping_steps(site, replica);
    replica->limits = (Limits){
        .lanes = overlap + 1, /* the spare one covers the host's turn */
        .overlap = overlap,
        .step_rows = step_rows,
        /* Small steps fill a pipeline sooner. */
        .encode_rows = replica->worker_count > 1 ? efficient_rows(site, replica) : step_rows,
        .head_rows = head_rows,
        .running_rows = requests * generation->beams,
        .max_candidates = generation_candidates(generation),
        .cache_slots = (int)MAX(MIN(requests * typical_slots, INT32_MAX), worst_slots),
        .step_words = MAX(step_words, step_rows),
    };
    int output_tokens = MIN(TYPICAL_TOKENS, generation_max_length(generation, model, 1) - 1);
    replica->workload =
        (Workload){in_step, generation->beams, TYPICAL_TOKENS, MAX(output_tokens, 2)};
}

int batch_within(const Site *site, const Replica *replica, int requests) {
    int batch = batch_count(site, replica) - 1;
    while (batch && MIN(requests_in_step(batch), most_requests(site, replica)) *
                            steps_at_once(site, replica, batch) >
                        requests)
        batch--;
    return batch;
}
