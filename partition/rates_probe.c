#include "partition/rates_probe.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "partition/quotas.h"

enum { FEWEST_ROUNDS = 3, MOST_ROUNDS = 512, TINY_SIDE = 64, STAGED_OUTPUTS = 512 };

typedef struct {
    LinearOp op;
    int ops; /* in one sample */
    Graph *graph;
    double seconds[MOST_ROUNDS]; /* for one op, in each sample */
} Series;

typedef struct {
    const Backend *backend;
    const DeviceOptions *options;
    const ProbeShape *shape;
    Dtype dtype;
    Error *error;
    Device *device;
    char *arena; /* the matrices, then the tiny one, the input, the output and scratch */
    size_t arena_bytes, matrix_bytes;
    int next_matrix;
    Series series[PROBE_SIZES];
    ProbeResult result;
    bool succeeded;
} Probe;

static size_t reserve(Probe *probe, size_t bytes) {
    size_t offset = probe->arena_bytes;
    probe->arena_bytes += size_round_up(bytes, BUFFER_ALIGN_BYTES);
    return offset;
}

static size_t row_buffer_bytes(const Probe *probe, int columns) {
    return size_round_up(probe->shape->rows, ROW_ALIGN) * columns *
           dtype_bytes(dtype_of_rows(probe->dtype));
}

static bool allocate(Probe *probe) {
    const ProbeShape *shape = probe->shape;
    const BackendSizes *sizes = probe->backend->sizes;
    Dtype dtype = probe->dtype;
    size_t scratch_bytes = sizes->linear_scratch_bytes(dtype, shape->rows, shape->outputs,
                                                       shape->inputs, probe->device->threads);
    probe->matrix_bytes = size_round_up(sizes->matrix_bytes(dtype, shape->outputs, shape->inputs),
                                        BUFFER_ALIGN_BYTES);
    reserve(probe, shape->matrices * probe->matrix_bytes);
    size_t tiny = reserve(probe, sizes->matrix_bytes(dtype, TINY_SIDE, TINY_SIDE));
    size_t input = reserve(probe, row_buffer_bytes(probe, shape->inputs));
    size_t output = reserve(probe, row_buffer_bytes(probe, shape->outputs));
    size_t scratch = reserve(probe, scratch_bytes);
    char *arena = probe->backend->alloc(probe->device, probe->arena_bytes, probe->error);
    if (!arena)
        return false;
    probe->arena = arena;
    LinearOp op = {.rows = 1,
                   .weight = {arena, dtype, shape->outputs, shape->inputs},
                   .input = arena + input,
                   .output = arena + output,
                   .scratch = {arena + scratch, scratch_bytes}};
    /* Samples are short, so that some escape interruption. A graph must outlast its launch. */
    static const int plain_ops[PROBE_SIZES] = {16, 2, 1};
    for (int size = 0; size < PROBE_SIZES; size++) {
        probe->series[size].op = op;
        probe->series[size].ops =
            probe->backend->begin_graph ? 2 * shape->matrices : plain_ops[size];
    }
    probe->series[PROBE_TINY].op.weight = (Matrix){arena + tiny, dtype, TINY_SIDE, TINY_SIDE};
    probe->series[PROBE_MANY_ROWS].op.rows = shape->rows;
    return true;
}

/* Zeros would draw less power and so run at higher clocks. These bits are numbers of either sign
 * and of a size below 2, whichever dtype they are read as. */
static void *create_noise(size_t bytes, Error *error) {
    size_t count = bytes / sizeof(uint64_t) + 1;
    uint64_t *words = memory_alloc(count, sizeof *words, error);
    for (size_t i = 0; words && i < count; i++)
        words[i] = (random_bits(0, i) & 0x83ff83ff83ff83ffULL) | 0x3c003c003c003c00ULL;
    return words;
}

static bool load_noise(Probe *probe, const Matrix *matrix, const float *noise) {
    for (int first = 0; first < matrix->outputs; first += STAGED_OUTPUTS)
        if (!probe->backend->load_matrix(probe->device, matrix, first,
                                         MIN(STAGED_OUTPUTS, matrix->outputs - first), noise,
                                         probe->error))
            return false;
    return true;
}

static bool fill(Probe *probe) {
    const Backend *backend = probe->backend;
    const LinearOp *op = &probe->series[PROBE_MANY_ROWS].op;
    Matrix matrix = op->weight;
    size_t input_bytes = row_buffer_bytes(probe, matrix.inputs);
    size_t staged_bytes = sizeof(float) * STAGED_OUTPUTS * matrix.inputs;
    AUTO_FREE float *noise = create_noise(MAX(input_bytes, staged_bytes), probe->error);
    if (!noise || !load_noise(probe, &probe->series[PROBE_TINY].op.weight, noise))
        return false;
    for (int i = 0; i < probe->shape->matrices; i++) {
        matrix.data = probe->arena + i * probe->matrix_bytes;
        /* A GPU copies faster than it uploads. The CPU loads, to place pages as a model's are. */
        if (i > 0 && !probe->device->threads
                ? !backend->copy(probe->device, matrix.data, probe->arena, probe->matrix_bytes,
                                 probe->error)
                : !load_noise(probe, &matrix, noise))
            return false;
    }
    return backend->upload(probe->device, (void *)op->input, noise, input_bytes, probe->error) &&
           backend->finish(probe->device, probe->error);
}

static bool queue_ops(Probe *probe, const Series *series, int count) {
    LinearOp op = series->op;
    for (int i = 0; i < count; i++) {
        if (series != &probe->series[PROBE_TINY]) {
            op.weight.data = probe->arena + probe->next_matrix * probe->matrix_bytes;
            probe->next_matrix = (probe->next_matrix + 1) % probe->shape->matrices;
        }
        if (!probe->backend->linear(probe->device, &op, probe->error))
            return false;
    }
    return true;
}

/* The first run touches new pages and loads kernels. */
static bool warm(Probe *probe, Series *series) {
    const Backend *backend = probe->backend;
    if (!queue_ops(probe, series, 1) || !backend->finish(probe->device, probe->error))
        return false;
    if (!backend->begin_graph)
        return true;
    if (!backend->begin_graph(probe->device, probe->error))
        return false;
    bool queued = queue_ops(probe, series, series->ops);
    series->graph = backend->end_graph(probe->device, queued ? probe->error : &(Error){0});
    return queued && series->graph;
}

static bool take_sample(Probe *probe, Series *series, int round) {
    double start = clock_seconds();
    bool queued = series->graph
                      ? probe->backend->launch_graph(probe->device, series->graph, probe->error)
                      : queue_ops(probe, series, series->ops);
    if (!queued || !probe->backend->finish(probe->device, probe->error))
        return false;
    series->seconds[round] = fmax(clock_seconds() - start, 1e-9) / series->ops;
    return true;
}

static int compare_seconds(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* The lower quartile ignores interruptions and a card's slow start, but also one lucky sample. */
static ProbeTiming summarize(Series *series, int rounds) {
    qsort(series->seconds, rounds, sizeof(double), compare_seconds);
    const Matrix *weight = &series->op.weight;
    double rows = series->op.rows, outputs = weight->outputs, inputs = weight->inputs;
    double bytes = outputs * inputs * (double)dtype_bytes(weight->dtype) +
                   rows * (inputs + outputs) * (double)dtype_bytes(dtype_of_rows(weight->dtype));
    return (ProbeTiming){2 * rows * outputs * inputs, bytes, series->seconds[rounds / 4]};
}

/* The sizes take turns, so that a busy spell spoils a part of each and not all of one. */
static bool time_ops(Probe *probe) {
    for (int size = 0; size < PROBE_SIZES; size++)
        if (!warm(probe, &probe->series[size]))
            return false;
    double waited = quotas_waited_seconds(), start = clock_seconds(), elapsed = 0;
    int rounds = 0;
    while (rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && elapsed < probe->shape->seconds)) {
        for (int size = 0; size < PROBE_SIZES; size++)
            if (!take_sample(probe, &probe->series[size], rounds))
                return false;
        rounds++;
        elapsed = clock_seconds() - start;
    }
    ProbeTiming timings[PROBE_SIZES];
    for (int size = 0; size < PROBE_SIZES; size++)
        timings[size] = summarize(&probe->series[size], rounds);
    probe->result =
        (ProbeResult){rates_fit(timings), quotas_waited_seconds() - waited > elapsed / 5};
    return true;
}

static void *run_probe(void *argument) {
    Probe *probe = argument;
    const Backend *backend = probe->backend;
    probe->device = backend->open(probe->options, probe->error);
    if (!probe->device)
        return NULL;
    if (backend->adopt_thread)
        backend->adopt_thread(probe->device);
    probe->succeeded = allocate(probe) && fill(probe) && time_ops(probe);
    for (int size = 0; size < PROBE_SIZES; size++)
        if (probe->series[size].graph)
            backend->destroy_graph(probe->device, probe->series[size].graph);
    if (probe->arena)
        backend->release(probe->device, probe->arena, probe->arena_bytes);
    backend->close(probe->device);
    return NULL;
}

bool rates_probe(const Backend *backend, const DeviceOptions *options, Dtype dtype,
                 const ProbeShape *shape, ProbeResult *result, Error *error) {
    Probe probe = {
        .backend = backend, .options = options, .shape = shape, .dtype = dtype, .error = error};
    pthread_t thread;
    if (!thread_start(&thread, run_probe, &probe, error))
        return false;
    pthread_join(thread, NULL);
    *result = probe.result;
    return probe.succeeded;
}

/* What is left of a time once other costs are taken out; noise may not take it near zero. */
static double remainder_seconds(const ProbeTiming *timing, double other_seconds) {
    return fmax(timing->seconds - other_seconds, timing->seconds / 8);
}

/* One cost dominates each timing, so solving each for its own in turn converges at once. */
Rates rates_fit(const ProbeTiming timings[PROBE_SIZES]) {
    const ProbeTiming *tiny = &timings[PROBE_TINY], *one = &timings[PROBE_ONE_ROW];
    const ProbeTiming *many = &timings[PROBE_MANY_ROWS];
    double per_flop = 0, per_byte = 0, per_op = 0;
    for (int pass = 0; pass < 16; pass++) {
        per_op = remainder_seconds(tiny, tiny->flops * per_flop + tiny->bytes * per_byte);
        per_byte = remainder_seconds(one, one->flops * per_flop + per_op) / one->bytes;
        per_flop = remainder_seconds(many, many->bytes * per_byte + per_op) / many->flops;
    }
    return (Rates){1 / per_flop, 1 / per_byte, per_op};
}
