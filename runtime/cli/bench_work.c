#include "runtime/cli/bench_work.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/cli/console.h"

static int keep_text(BenchWork *work, LayerspanText text) {
    if (work->text_count == work->text_capacity) {
        size_t capacity = 2 * work->text_capacity + 64;
        LayerspanText *texts = reallocarray(work->texts, capacity, sizeof *texts);
        if (!texts)
            return console_out_of_memory();
        work->texts = texts;
        work->text_capacity = capacity;
    }
    char *copy = malloc(text.bytes + 1);
    if (!copy)
        return console_out_of_memory();
    work->texts[work->text_count++] =
        (LayerspanText){memcpy(copy, text.data, text.bytes), text.bytes};
    return 0;
}

/* A bad text is refused now, since figures for only some of the work would mislead. */
static int take_text(BenchWork *work, const Input *input, InputText *text) {
    if (text->messages)
        console_fill_error(&text->error, LAYERSPAN_INVALID,
                           "bench takes no \"messages\"; give texts, with --chat");
    LayerspanJob *job =
        text->error.status ? NULL : layerspan_job_create(work->engine, text->text, &text->error);
    if (!job) {
        input_complain(input, input->place.taken, text->error.message);
        return (int)text->error.status;
    }
    bool blank = !layerspan_job_statistics(job).input_tokens;
    layerspan_job_destroy(job);
    return blank ? 0 : keep_text(work, text->text);
}

int bench_work_read(BenchWork *work, Input *input) {
    InputText text;
    for (InputResult result; (result = input_next(input, true, &text)) != INPUT_END;) {
        int status = result == INPUT_TEXT ? take_text(work, input, &text) : input->failure;
        if (status)
            return status;
    }
    return work->text_count ? 0 : console_say(LAYERSPAN_INVALID, "the input holds no text to time");
}

int bench_work_invent(BenchWork *work, size_t input_tokens, unsigned long long seed) {
    work->input_tokens = input_tokens;
    work->seed = seed;
    work->ids = calloc(input_tokens, sizeof *work->ids);
    return work->ids ? 0 : console_out_of_memory();
}

void bench_work_close(BenchWork *work) {
    for (size_t i = 0; i < work->text_count; i++)
        free((char *)work->texts[i].data);
    free(work->texts);
    free(work->ids);
}

LayerspanJob *bench_work_create_job(const BenchWork *work, size_t number, LayerspanError *error) {
    if (work->texts)
        return layerspan_job_create(work->engine, work->texts[number % work->text_count], error);
    unsigned short state[3] = {number, (number >> 16) ^ work->seed, work->seed >> 16};
    int32_t vocabulary = layerspan_engine_model(work->engine).vocabulary;
    for (size_t i = 0; i < work->input_tokens; i++)
        work->ids[i] = (int32_t)(nrand48(state) % vocabulary);
    return layerspan_job_create_from_tokens(work->engine, work->ids, work->input_tokens, error);
}
