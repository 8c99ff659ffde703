/* `bench`: loads the model, warms it with one request, and times rounds of the same work. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "runtime/cli/bench_report.h"
#include "runtime/cli/console.h"
#include "runtime/cli/loaded.h"

enum { DEFAULT_REQUESTS = 32, DEFAULT_INPUT_TOKENS = 32, DEFAULT_ROUNDS = 3 };
#define DEFAULT_OUTPUT_TOKENS "32"

static size_t count_option(const LayerspanOptions *options, const char *name, size_t fallback) {
    const char *text = layerspan_options_get(options, name);
    return text ? (size_t)strtod(text, NULL) : fallback;
}

static bool reads_text(const LayerspanOptions *options, bool has_arguments) {
    return has_arguments || layerspan_options_get(options, "input") ||
           layerspan_options_get(options, "whole");
}

static int run_rounds(const LayerspanOptions *options, const BenchWork *work, BenchResult *result) {
    size_t requests = count_option(
        options, "requests",
        work->texts ? work->text_count : count_option(options, "concurrency", DEFAULT_REQUESTS));
    size_t concurrency =
        count_option(options, "concurrency", layerspan_engine_queue_length(work->engine));
    size_t rounds = count_option(options, "rounds", DEFAULT_ROUNDS);
    result->rounds = calloc(rounds, sizeof *result->rounds);
    if (!result->rounds)
        return console_out_of_memory();
    Round warm_up;
    int status = round_run(&warm_up, work, 1, 1);
    round_release(&warm_up);
    while (!status && result->round_count < rounds)
        status = round_run(&result->rounds[result->round_count++], work, requests,
                           MIN(concurrency, requests));
    return status;
}

static int measure(Filter *filter, LayerspanEngine *engine, double load_seconds) {
    const LayerspanOptions *options = filter->options;
    BenchWork work = {engine};
    BenchResult result = {load_seconds};
    int status =
        reads_text(options, filter->input.arguments)
            ? bench_work_read(&work, &filter->input)
            : bench_work_invent(&work, count_option(options, "input-tokens", DEFAULT_INPUT_TOKENS),
                                count_option(options, "seed", 0));
    status = status ? status : run_rounds(options, &work, &result);
    status = status ? status : output_open(&filter->output);
    status = status ? status : bench_report(&result, filter->output.stream, filter->json);
    for (size_t i = 0; i < result.round_count; i++)
        round_release(&result.rounds[i]);
    free(result.rounds);
    bench_work_close(&work);
    return status;
}

static int load_and_measure(Filter *filter) {
    LayerspanEngine *engine;
    double start_seconds = clock_seconds();
    int status = loaded_open(filter, &engine);
    status = status ? status : measure(filter, engine, clock_seconds() - start_seconds);
    loaded_close(filter, engine);
    return status;
}

/* Random tokens have no natural end, so their outputs' length is always forced. */
static bool force_length(LayerspanOptions *options, bool has_text, LayerspanError *error) {
    const char *length = layerspan_options_get(options, "output-tokens");
    if (!length && !has_text) {
        length = layerspan_options_get(options, "max-new-tokens");
        length = length ? length : DEFAULT_OUTPUT_TOKENS;
    }
    return !length || (layerspan_options_set(options, "min-new-tokens", length, error) &&
                       layerspan_options_set(options, "max-new-tokens", length, error));
}

int command_bench(const Invocation *invocation) {
    LayerspanOptions *options = invocation->options;
    bool has_text = reads_text(options, invocation->text_count);
    if (has_text && layerspan_options_get(options, "input-tokens"))
        return console_say(LAYERSPAN_INVALID, "give text or --input-tokens, not both");
    bool needs_tokenizer =
        has_text || layerspan_options_get(options, "from") || layerspan_options_get(options, "to");
    if (!has_text &&
        (layerspan_options_get(options, "chat") || layerspan_options_get(options, "system")))
        return console_say(LAYERSPAN_INVALID, "to time a chat, give text");
    LayerspanError error;
    if (!force_length(options, has_text, &error) ||
        !layerspan_options_set(options, "statistics", "true", &error) ||
        !layerspan_options_set(options, "tokens-only", needs_tokenizer ? "false" : "true", &error))
        return console_error(&error);
    return filter_run(invocation, FILTER_SPARES_INPUT, load_and_measure);
}
