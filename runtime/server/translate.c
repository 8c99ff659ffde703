/* /translate, as nllb-serve has it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/server/internal.h"

typedef struct {
    Exchange *exchange;
    json_t *sources; /* a reference to an array of strings */
    const char *from, *to;
    LayerspanJob **jobs;
} Translation;

typedef struct {
    char text[32];
} Subject;

static Subject subject_of(size_t index) {
    Subject subject;
    snprintf(subject.text, sizeof subject.text, "source[%zu]", index);
    return subject;
}

static bool read_sources(Translation *translation, json_t *given) {
    Exchange *exchange = translation->exchange;
    if (!given || json_is_null(given) || (json_is_array(given) && !json_array_size(given)))
        return exchange_fail(exchange, 400, "give the text to translate as \"source\"");
    translation->sources = json_is_array(given) ? json_incref(given) : json_pack("[O]", given);
    if (!translation->sources)
        return exchange_out_of_memory(exchange);
    for (size_t i = 0; i < json_array_size(translation->sources); i++)
        if (!json_is_string(json_array_get(translation->sources, i)))
            return exchange_fail(exchange, 400, "%s is not a string", subject_of(i).text);
    return exchange_admit(exchange, json_array_size(translation->sources));
}

static bool set_option(Exchange *exchange, LayerspanOptions *options, const char *name,
                       const char *value) {
    LayerspanError error;
    return layerspan_options_set(options, name, value, &error) ||
           exchange_fail_with(exchange, NULL, &error);
}

/* `language` holds the default, or NULL. */
static bool read_language(Exchange *exchange, const json_t *parameters, const char *name,
                          const char **language) {
    const json_t *given = json_object_get(parameters, name);
    if (given && !json_is_null(given) && !json_is_string(given))
        return exchange_fail(exchange, 400, "%s is not a string", name);
    if (json_string_length(given))
        *language = json_string_value(given);
    return true;
}

/* Leaves the server's own option in force where it can, since that may say more than its code. */
static bool set_language(Exchange *exchange, LayerspanOptions *options, const char *option,
                         const char *language, const char *fallback) {
    bool inherited =
        language == fallback && layerspan_options_get(exchange_options(exchange), option);
    return !language || inherited || set_option(exchange, options, option, language);
}

/* Without a value, the server's own setting holds. */
static bool read_splitting(Exchange *exchange, const json_t *given, LayerspanOptions *options) {
    if (!given || json_is_null(given) || (json_is_string(given) && !json_string_length(given)))
        return true;
    if (json_is_array(given) || json_is_object(given))
        return exchange_fail(exchange, 400, "sen_split is not true or false");
    bool off =
        json_is_false(given) || (json_is_number(given) && json_number_value(given) == 0) ||
        (json_is_string(given) && settings_list_has("false,0,no,off", json_string_value(given)));
    return set_option(exchange, options, "no-split", off ? "true" : "false");
}

static bool create_client(Translation *translation, const json_t *parameters) {
    Exchange *exchange = translation->exchange;
    const Loaded *loaded = &exchange->server->loaded;
    LayerspanError error;
    LayerspanOptions *options = layerspan_options_create(&error);
    if (!options)
        return exchange_out_of_memory(exchange);
    bool ok = read_language(exchange, parameters, "src_lang", &translation->from) &&
              read_language(exchange, parameters, "tgt_lang", &translation->to) &&
              set_option(exchange, options, "translate", "true") &&
              set_language(exchange, options, "from", translation->from, loaded->default_source) &&
              set_language(exchange, options, "to", translation->to, loaded->default_target) &&
              read_splitting(exchange, json_object_get(parameters, "sen_split"), options) &&
              exchange_create_client(exchange, options);
    layerspan_options_destroy(options);
    const char *missing = ok ? exchange_missing_language(exchange) : NULL;
    return missing ? exchange_fail(exchange, 400, "give %s; /languages lists this model's", missing)
                   : ok;
}

static bool run_jobs(Translation *translation) {
    Exchange *exchange = translation->exchange;
    size_t count = json_array_size(translation->sources);
    if (!(translation->jobs = calloc(count, sizeof *translation->jobs)))
        return exchange_out_of_memory(exchange);
    for (size_t i = 0; i < count; i++) {
        const json_t *source = json_array_get(translation->sources, i);
        LayerspanText text = {json_string_value(source), json_string_length(source)};
        if (!(translation->jobs[i] = exchange_create_job(exchange, subject_of(i).text, text)))
            return false;
    }
    return exchange_wait_jobs(exchange, translation->jobs, count);
}

static bool collect(Translation *translation, size_t index, json_t *texts, json_t *warnings) {
    LayerspanError error;
    const LayerspanResult *result = layerspan_job_wait(translation->jobs[index], &error);
    if (!result)
        return exchange_fail_with(translation->exchange, subject_of(index).text, &error);
    int failed = json_array_append_new(texts, json_stringn(result->text.data, result->text.bytes));
    for (size_t i = 0; i < result->warning_count; i++)
        failed |= json_array_append_new(
            warnings, json_sprintf("%s: %s", subject_of(index).text, result->warnings[i]));
    return !failed || exchange_out_of_memory(translation->exchange);
}

/* nllb-serve's keys come first, in its order. */
static void reply(Translation *translation) {
    Exchange *exchange = translation->exchange;
    json_auto_t *texts = json_array(), *warnings = json_array();
    for (size_t i = 0; i < json_array_size(translation->sources); i++)
        if (!collect(translation, i, texts, warnings))
            return;
    double seconds = round((clock_seconds() - exchange->start_seconds) * 1e3) / 1e3;
    exchange_reply_json(exchange, 200,
                        json_pack("{sO ss? ss? sf ss sO sO ss? ss}", "source", translation->sources,
                                  "src_lang", translation->from, "tgt_lang", translation->to,
                                  "time_taken", seconds, "time_units", "s", "translation", texts,
                                  "warnings", warnings, "src_code",
                                  layerspan_client_source(exchange->client), "tgt_code",
                                  layerspan_client_target(exchange->client)));
}

void route_translate(Exchange *exchange) {
    const Loaded *loaded = &exchange->server->loaded;
    if (!layerspan_engine_model(loaded->engine).translates) {
        exchange_fail(exchange, 400, "this model does not translate; use /v1/completions");
        return;
    }
    Translation translation = {exchange, NULL, loaded->default_source, loaded->default_target};
    json_t *parameters = exchange_parameters(exchange, "source");
    if (parameters && read_sources(&translation, json_object_get(parameters, "source")) &&
        create_client(&translation, parameters) && run_jobs(&translation))
        reply(&translation);
    for (size_t i = json_array_size(translation.sources); translation.jobs && i > 0; i--)
        layerspan_job_destroy(translation.jobs[i - 1]);
    free(translation.jobs);
    json_decref(translation.sources);
}
