#include <stdlib.h>

#include "runtime/cli/console.h"
#include "runtime/cli/filter.h"

static int tokenize_text(Filter *filter, const LayerspanTokenizer *tokenizer, LayerspanText text) {
    Output *output = &filter->output;
    LayerspanError error;
    int32_t *ids;
    size_t count;
    if (!layerspan_tokenize(tokenizer, text, &ids, &count, &error))
        return filter_reject(filter, filter->input.taken, &error);
    int status = 0;
    if (filter->json) {
        status = output_json(output, json_pack("{so}", "tokens", output_token_array(ids, count)));
    } else {
        for (size_t i = 0; i < count; i++)
            fprintf(output->stream, "%s%d", i ? " " : "", ids[i]);
        fputc('\n', output->stream);
    }
    free(ids);
    output->has_results = true;
    return status;
}

static int tokenize_all(Filter *filter) {
    LayerspanError error;
    LayerspanTokenizer *tokenizer =
        layerspan_tokenizer_create(filter->options, &console_progress, &error);
    int status = tokenizer ? output_open(&filter->output) : console_error(&error);
    for (InputResult result = INPUT_TEXT; !status && result != INPUT_END;) {
        LayerspanText text;
        result = input_next(&filter->input, result == INPUT_WOULD_WAIT, &text);
        if (result == INPUT_TEXT)
            status = tokenize_text(filter, tokenizer, text);
        else
            status = result == INPUT_FAILED ? LAYERSPAN_FAILED : output_flush(&filter->output);
    }
    layerspan_tokenizer_destroy(tokenizer);
    return status;
}

int command_tokenize(const Invocation *invocation) {
    return filter_run(invocation, tokenize_all);
}
