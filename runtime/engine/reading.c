/* Hands out a job's result in parts, while it is being made. */
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/engine/boundary.h"
#include "runtime/engine/engine.h"

/* A token's text depends on a few before it, so the last ones are decoded with it. */
enum { CONTEXT_TOKENS = 8, WINDOW_TOKENS = 32 };

/* The part of the assembly that has not been read, up to `end`. */
static LayerspanText take_assembly(Job *job, size_t end) {
    size_t begin = job->reading.bytes;
    job->reading.bytes = end;
    return (LayerspanText){job->assembly.data + begin, end - begin};
}

static bool read_sentence(Job *job, LayerspanPiece *piece, Error *error) {
    size_t sentence = job->reading.sentences;
    if (sentence == job->assembly.segments && !result_write_sentence(job, error))
        return false;
    const Output *output = &job->outputs[job->reading.sentences++];
    job->reading.tokens += output->count;
    *piece = (LayerspanPiece){take_assembly(job, output->text_end), output->count};
    return true;
}

static bool decode_window(Job *job, size_t *bytes, Error *error) {
    Reading *reading = &job->reading;
    free(reading->window);
    reading->window = tokenizer_decode(job->client->engine->codec.tokenizer,
                                       job->outputs->tokens + reading->first_token,
                                       reading->tokens - reading->first_token, bytes, error);
    return reading->window;
}

/* A window that starts without text would lose the space before the next word. */
static bool slide_window(Job *job, Error *error) {
    Reading *reading = &job->reading;
    size_t first_token = reading->first_token, bytes;
    reading->first_token = reading->tokens - CONTEXT_TOKENS;
    if (!decode_window(job, &bytes, error))
        return false;
    if (bytes)
        reading->window_bytes = bytes;
    else
        reading->first_token = first_token;
    return true;
}

static bool read_token(Job *job, LayerspanPiece *piece, Error *error) {
    Reading *reading = &job->reading;
    if (!reading->holding && reading->tokens - reading->first_token >= WINDOW_TOKENS &&
        !slide_window(job, error))
        return false;
    reading->tokens++;
    size_t bytes, begin = reading->window_bytes;
    if (!decode_window(job, &bytes, error))
        return false;
    const Tokenizer *tokenizer = job->client->engine->codec.tokenizer;
    reading->window_bytes = MAX(tokenizer_settled_bytes(tokenizer, reading->window, bytes), begin);
    reading->holding = reading->window_bytes < bytes;
    *piece = (LayerspanPiece){{reading->window + begin, reading->window_bytes - begin}, 1};
    reading->bytes += piece->text.bytes;
    return true;
}

static bool read_piece(Job *job, LayerspanPiece *piece, Error *error) {
    Engine *engine = job->client->engine;
    Reading *reading = &job->reading;
    JobProgress progress = feeder_progress(engine->feeder, job, reading->sentences);
    *piece = (LayerspanPiece){{"", 0}};
    if (progress.ended && !result_collect(job, error))
        return false;
    if (job->translation && progress.done)
        return read_sentence(job, piece, error);
    /* The last token goes with the rest of the result. */
    if (engine->codec.tokenizer && job_settles_by_token(job) &&
        reading->tokens + progress.ended < (size_t)progress.tokens)
        return read_token(job, piece, error);
    if (progress.ended) {
        *piece = (LayerspanPiece){take_assembly(job, job->assembly.bytes),
                                  job->result.token_count - reading->tokens, true};
        reading->tokens = job->result.token_count;
    }
    return true;
}

bool layerspan_job_read(LayerspanJob *job, LayerspanPiece *piece, LayerspanError *published) {
    Error error;
    layerspan_jobs_start(&job, 1);
    if (read_piece(job, piece, &error))
        return true;
    /* A part may have been half made, so another read could repeat or skip text. */
    feeder_cancel(job->client->engine->feeder, job, &error);
    job->failure = error;
    return publish_error(&error, published);
}
