/* Turns a job's outputs into its result. */
#include <string.h>

#include "base/memory.h"
#include "runtime/engine/engine.h"

static char *decode(const Job *job, const Output *output, size_t *bytes, Error *error) {
    const Tokenizer *tokenizer = job->client->engine->codec.tokenizer;
    *bytes = 0;
    return tokenizer ? tokenizer_decode(tokenizer, output->tokens, output->count, bytes, error)
                     : memory_alloc(1, 1, error);
}

bool result_write_sentence(Job *job, Error *error) {
    Output *output = &job->outputs[job->assembly.segments];
    size_t bytes;
    AUTO_FREE char *text = decode(job, output, &bytes, error);
    if (!text || !document_write_segment(&job->document, (LayerspanText){text, bytes},
                                         &job->assembly, error))
        return false;
    output->empty = !text[strspn(text, " ")];
    output->text_end = job->assembly.bytes;
    return true;
}

static bool collect_text(Job *job, Error *error) {
    Assembly *assembly = &job->assembly;
    if (!job->translation)
        return assembly->data ||
               (assembly->data = decode(job, job->outputs, &assembly->bytes, error));
    while (assembly->segments < job->document.segment_count)
        if (!result_write_sentence(job, error))
            return false;
    return document_write_end(&job->document, assembly, error);
}

static bool collect_tokens(Job *job, Error *error) {
    LayerspanResult *result = &job->result;
    const Output *end = job->outputs + job->document.segment_count;
    size_t count = 0;
    for (const Output *output = job->outputs; output < end; output++)
        count += output->count;
    result->tokens = job->tokens = memory_alloc(count, sizeof *job->tokens, error);
    double score = 0;
    for (const Output *output = job->outputs; job->tokens && output < end; output++) {
        memcpy(job->tokens + result->token_count, output->tokens,
               output->count * sizeof *job->tokens);
        result->token_count += output->count;
        result->cut |= output->cut;
        score += (double)output->score * output->count / (double)count;
    }
    result->score = (float)score;
    return job->tokens;
}

bool result_collect(Job *job, Error *error) {
    Error *failure = &job->failure;
    if (!failure->status && !job->collected)
        job->collected = collect_text(job, failure) && collect_tokens(job, failure) &&
                         warnings_collect(job, failure);
    job->result.text = (LayerspanText){job->assembly.data, job->assembly.bytes};
    if (failure->status)
        *error = *failure;
    return !failure->status;
}
