#include "runtime/cli/bench_report.h"

typedef struct {
    const BenchResult *result;
    const Round *best, *last;
    bool simulated, rates_measured;
} Report;

typedef struct {
    double busy, bandwidth, arithmetic;
} Shares;

static Shares shares_of(const Round *round, size_t index) {
    const LayerspanStageStatistics *stage = &round->stages[index];
    return (Shares){stage->busy_seconds / round->seconds,
                    stage->bytes / round->seconds / stage->bytes_per_second,
                    stage->operations / round->seconds / stage->operations_per_second};
}

static double sentences_per_second(const Round *round) {
    return (double)round->requests / round->seconds;
}

static double step_seconds(const Round *round) {
    return round->engine.decode_seconds / (double)round->engine.decode_steps;
}

static json_t *measured_bytes(size_t bytes) {
    return bytes ? json_integer((json_int_t)bytes) : json_null();
}

static json_t *percentiles_json(Percentiles percentiles) {
    return json_pack("{sf sf}", "p50", percentiles.p50, "p99", percentiles.p99);
}

static json_t *stage_json(const Report *report, size_t index) {
    const LayerspanStageStatistics *stage = &report->best->stages[index];
    Shares shares = shares_of(report->best, index);
    return json_pack("{ss ss si sf sI so sf sf sI sI sf sf sb}", "device", stage->device, "dtype",
                     stage->dtype, "replica", stage->replica, "busy_share", shares.busy,
                     "planned_bytes", (json_int_t)stage->planned_bytes, "peak_bytes",
                     measured_bytes(report->last->stages[index].peak_bytes), "bandwidth_share",
                     shares.bandwidth, "arithmetic_share", shares.arithmetic, "bytes",
                     (json_int_t)(stage->bytes + 0.5), "operations",
                     (json_int_t)(stage->operations + 0.5), "device_bytes_per_second",
                     stage->bytes_per_second, "device_operations_per_second",
                     stage->operations_per_second, "rates_measured", stage->rates_measured);
}

static json_t *round_seconds_json(const Report *report, size_t index) {
    return json_real(report->result->rounds[index].seconds);
}

/* NULL if out of memory. */
static json_t *list_json(const Report *report, size_t count,
                         json_t *(*item)(const Report *report, size_t index)) {
    json_auto_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(list, item(report, i)))
            return NULL;
    return json_incref(list);
}

static json_t *report_json(const Report *report) {
    const Round *best = report->best;
    const LayerspanEngineStatistics *memory = &report->last->engine;
    return json_pack(
        "{sf sI sI sI sI sf so sf sf so so sI so so sI sb so}", "load_seconds",
        report->result->load_seconds, "requests", (json_int_t)best->requests, "concurrency",
        (json_int_t)best->concurrency, "input_tokens", (json_int_t)best->input_tokens,
        "output_tokens", (json_int_t)best->output_tokens, "seconds", best->seconds, "round_seconds",
        list_json(report, report->result->round_count, round_seconds_json), "tokens_per_second",
        round_tokens_per_second(best), "sentences_per_second", sentences_per_second(best),
        "first_token_seconds", percentiles_json(best->first_token_seconds), "latency_seconds",
        percentiles_json(best->latency_seconds), "decode_steps",
        (json_int_t)best->engine.decode_steps, "step_seconds",
        best->engine.decode_steps ? json_real(step_seconds(best)) : json_null(), "peak_host_bytes",
        measured_bytes(memory->peak_host_bytes), "planned_host_bytes",
        (json_int_t)memory->planned_host_bytes, "simulated", report->simulated, "stages",
        list_json(report, best->engine.stage_count, stage_json));
}

typedef struct {
    char text[32];
} Cell;

static Cell mebibytes(size_t bytes) {
    Cell cell = {"-"};
    if (bytes)
        snprintf(cell.text, sizeof cell.text, "%.0f MiB", (double)bytes / 0x1p20);
    return cell;
}

static void print_percentiles(FILE *stream, const char *name, Percentiles seconds) {
    fprintf(stream, "%-12s p50 %.1f ms, p99 %.1f ms\n", name, 1e3 * seconds.p50, 1e3 * seconds.p99);
}

static void print_speed(const Report *report, FILE *stream) {
    const Round *best = report->best;
    fprintf(stream, "loading      %.2f s\n", report->result->load_seconds);
    fprintf(stream, "work         %zu request%s, %zu at a time; %zu tokens in, %zu out\n",
            best->requests, best->requests == 1 ? "" : "s", best->concurrency, best->input_tokens,
            best->output_tokens);
    fputs("rounds      ", stream);
    for (const Round *round = report->result->rounds; round <= report->last; round++)
        fprintf(stream, " %.3f s%s%s", round->seconds, round == best ? " (best)" : "",
                round == report->last ? "\n" : ",");
    fprintf(stream, "throughput   %.1f tokens/s, %.2f sentences/s\n", round_tokens_per_second(best),
            sentences_per_second(best));
    print_percentiles(stream, "first token", best->first_token_seconds);
    print_percentiles(stream, "latency", best->latency_seconds);
    if (best->engine.decode_steps)
        fprintf(stream, "decode step  %.2f ms\n", 1e3 * step_seconds(best));
}

static void print_stages(const Report *report, FILE *stream) {
    fputs("\nreplica  device   dtype  busy    planned       peak          bandwidth"
          "             arithmetic\n",
          stream);
    for (size_t s = 0; s < report->best->engine.stage_count; s++) {
        const LayerspanStageStatistics *stage = &report->last->stages[s];
        Shares shares = shares_of(report->best, s);
        fprintf(stream,
                "%-8d %-8s %-5s %4.0f%% %10s %10s %4.0f%% of %4.0f GB/s %5.0f%% of %6.0f Gop/s\n",
                stage->replica, stage->device, stage->dtype, 100 * shares.busy,
                mebibytes(stage->planned_bytes).text, mebibytes(stage->peak_bytes).text,
                100 * shares.bandwidth, stage->bytes_per_second / 1e9, 100 * shares.arithmetic,
                stage->operations_per_second / 1e9);
    }
}

static void print_table(const Report *report, FILE *stream) {
    const LayerspanEngineStatistics *memory = &report->last->engine;
    if (report->simulated)
        fputs("SIMULATED GPUs: these times, shares and memory figures are meaningless\n\n", stream);
    print_speed(report, stream);
    fprintf(stream, "host memory  peak %s, planned %s\n", mebibytes(memory->peak_host_bytes).text,
            mebibytes(memory->planned_host_bytes).text);
    print_stages(report, stream);
    if (!report->rates_measured)
        fputs("\nA device's rates could not be measured, so its shares are of estimates.\n",
              stream);
}

int bench_report(const BenchResult *result, FILE *stream, bool json) {
    Report report = {result, result->rounds, &result->rounds[result->round_count - 1],
                     .rates_measured = true};
    for (const Round *round = result->rounds; round <= report.last; round++)
        if (round_tokens_per_second(round) > round_tokens_per_second(report.best))
            report.best = round;
    for (size_t s = 0; s < report.best->engine.stage_count; s++) {
        report.simulated |= report.best->stages[s].simulated;
        report.rates_measured &= report.best->stages[s].rates_measured;
    }
    if (json)
        return output_json(stream, report_json(&report));
    print_table(&report, stream);
    return 0;
}
