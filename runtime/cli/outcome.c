#include "runtime/cli/outcome.h"

#include <string.h>

#include "base/text_stream.h"
#include "runtime/cli/console.h"

/* Drops the reference to `object`. The id is written apart, since a number must keep its digits. */
static bool put_json(FILE *stream, const json_t *id, json_t *object) {
    fputs(id ? "{\"id\": " : "{", stream);
    bool ok = object && (!id || json_dumpf(id, stream, JSON_ENCODE_ANY) == 0);
    fputs(id ? ", " : "", stream);
    ok = ok && json_dumpf(object, stream, JSON_EMBED | JSON_REAL_PRECISION(7)) == 0;
    fputc('}', stream);
    json_decref(object);
    return ok;
}

/* Among several results, a line break would shift all the later ones. */
static void put_on_one_line(FILE *stream, LayerspanText text, bool translating) {
    for (const char *c = text.data; c < text.data + text.bytes; c++) {
        if (*c == '\n' || *c == '\r' || !*c)
            fputs(translating ? " " : *c == '\n' ? "\\n" : *c ? "\\r" : "\\0", stream);
        else
            fputc_unlocked(*c, stream);
    }
}

static json_t *result_json(const LayerspanResult *result) {
    json_t *warnings = json_array();
    for (size_t i = 0; warnings && i < result->warning_count; i++) {
        if (json_array_append_new(warnings, json_string(result->warnings[i]))) {
            json_decref(warnings);
            return NULL;
        }
    }
    return json_pack("{ss% so sf ss so}", "text", result->text.data, result->text.bytes, "tokens",
                     output_token_array(result->tokens, result->token_count), "score",
                     (double)result->score, "finish", result->cut ? "length" : "stop", "warnings",
                     warnings);
}

static json_t *error_json(const LayerspanError *error) {
    return json_pack("{ss s[] sn ss s[] ss}", "text", "", "tokens", "score", "finish", "error",
                     "warnings", "error", error->message);
}

static bool end_line(Outcome *outcome, FILE *stream) {
    fputc('\n', stream);
    bool flushed = fflush(stream) == 0;
    outcome->line_bytes = outcome->bytes;
    return flushed;
}

static int finish(FILE *stream, bool ok) {
    return fclose(stream) == 0 && ok ? 0 : console_out_of_memory();
}

int outcome_create(Outcome *outcome, const Filter *filter, const json_t *id,
                   const LayerspanResult *result, const LayerspanError *error) {
    *outcome = (Outcome){.bad = !result};
    if (!result && error->status != LAYERSPAN_INVALID)
        return console_error(error);
    FILE *stream = text_stream_open(&outcome->data, &outcome->bytes);
    if (!stream)
        return console_out_of_memory();
    bool json = filter_writes_json(filter), ok = true;
    if (json)
        ok = put_json(stream, id, result ? result_json(result) : error_json(error));
    else if (result && input_is_list(&filter->input))
        put_on_one_line(stream, result->text, filter->input.translating);
    else if (result)
        fwrite(result->text.data, 1, result->text.bytes, stream);
    ok &= end_line(outcome, stream);
    if (!result)
        fprintf(stream, "%s%c", error->message, '\0');
    for (size_t i = 0; result && !json && i < result->warning_count; i++)
        fprintf(stream, "warning: %s%c", result->warnings[i], '\0');
    return finish(stream, ok);
}

int outcome_create_from_ids(Outcome *outcome, const Filter *filter, const json_t *id,
                            const int32_t *ids, size_t count) {
    *outcome = (Outcome){0};
    FILE *stream = text_stream_open(&outcome->data, &outcome->bytes);
    if (!stream)
        return console_out_of_memory();
    bool json = filter_writes_json(filter);
    bool ok =
        !json || put_json(stream, id, json_pack("{so}", "tokens", output_token_array(ids, count)));
    for (size_t i = 0; !json && i < count; i++)
        fprintf(stream, "%s%d", i ? " " : "", ids[i]);
    ok &= end_line(outcome, stream);
    return finish(stream, ok);
}

int outcome_write(const Outcome *outcome, Filter *filter, size_t number) {
    for (size_t at = outcome->line_bytes; at < outcome->bytes; at += strlen(outcome->data + at) + 1)
        input_complain(&filter->input, number, outcome->data + at);
    filter->any_bad |= outcome->bad;
    filter->output.has_results |= !outcome->bad;
    if (filter->output.is_terminal)
        console_mask(outcome->data, outcome->line_bytes, "\n\t");
    fwrite(outcome->data, 1, outcome->line_bytes, filter->output.stream);
    return ferror(filter->output.stream) ? output_flush(&filter->output) : 0;
}
