/* Readies a loaded engine for requests. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/server/failure.h"
#include "runtime/server/internal.h"

/* `settings` has names and values in turn, and ends with NULL. A NULL value is skipped. */
static LayerspanClient *create_client(LayerspanEngine *engine, const char *const *settings,
                                      LayerspanError *error) {
    LayerspanOptions *options = layerspan_options_create(error);
    bool ok = options;
    for (; ok && *settings; settings += 2)
        ok = !settings[1] || layerspan_options_set(options, settings[0], settings[1], error);
    LayerspanClient *client = ok ? layerspan_client_create(engine, options, NULL, error) : NULL;
    layerspan_options_destroy(options);
    return client;
}

/* The languages that a client would have with this setting. They stay as they are if the model
 * lacks what it names. */
static bool try_defaults(Loaded *loaded, const char *option, const char *value,
                         LayerspanError *error) {
    const char *settings[] = {
        "translate", "true", "from", loaded->default_source, "to", loaded->default_target,
        option,      value,  NULL};
    LayerspanClient *client = create_client(loaded->engine, settings, error);
    if (!client)
        return error->status == LAYERSPAN_INVALID;
    loaded->default_source = layerspan_client_source(client);
    loaded->default_target = layerspan_client_target(client);
    layerspan_client_destroy(client);
    return true;
}

/* The server's options and the model's own come first, and then nllb-serve's. */
static bool find_defaults(Loaded *loaded, LayerspanError *error) {
    bool needs_source = layerspan_engine_model(loaded->engine).needs_source;
    return try_defaults(loaded, NULL, NULL, error) &&
           (loaded->default_source || !needs_source ||
            try_defaults(loaded, "from", "eng_Latn", error)) &&
           (loaded->default_target || try_defaults(loaded, "to", "kan_Knda", error));
}

/* Two tokens, since the first may be forced and so take no step. */
static bool warm_up(LayerspanEngine *engine, const char *from, const char *to, const char *longest,
                    LayerspanError *error) {
    const char *tokens = longest && strtod(longest, NULL) < 2 ? "1" : "2";
    const char *settings[] = {"translate",      "false", "from",           from, "to", to,
                              "max-new-tokens", tokens,  "min-new-tokens", "0",  NULL};
    LayerspanClient *client = create_client(engine, settings, error);
    LayerspanText text = {"Hello.", strlen("Hello.")};
    LayerspanJob *job = client ? layerspan_job_create_for(client, text, error) : NULL;
    bool ok = job && layerspan_job_wait(job, error);
    layerspan_job_destroy(job);
    layerspan_client_destroy(client);
    return ok;
}

/* Callers do not learn where the model's folder is. */
static bool find_name(Loaded *loaded, const char *given, LayerspanError *error) {
    char path[PATH_MAX];
    bool is_folder = realpath(given, path);
    if (!is_folder && (errno == EIO || errno == ENOMEM))
        return FAILURE(error, LAYERSPAN_FAILED, "cannot find %s: %s", given, strerror(errno));
    snprintf(loaded->name, sizeof loaded->name, "%s", is_folder ? basename(path) : given);
    reply_repair_text(loaded->name);
    return true;
}

bool model_prepare(Loaded *loaded, LayerspanEngine *engine, const LayerspanOptions *options,
                   LayerspanError *error) {
    *loaded = (Loaded){engine};
    LayerspanModel model = layerspan_engine_model(engine);
    const LayerspanLanguage *languages = loaded->languages =
        layerspan_engine_languages(engine, &loaded->language_count, error);
    if (!languages || !find_name(loaded, model.name, error) ||
        (model.translates && !find_defaults(loaded, error)))
        return false;
    const char *from = NULL, *to = NULL;
    for (size_t i = 0; !model.generates && i < loaded->language_count; i++) {
        from = !from && languages[i].is_source ? languages[i].code : from;
        to = !to && languages[i].is_target ? languages[i].code : to;
    }
    if (!warm_up(engine, from, to, layerspan_options_get(options, "max-new-tokens"), error))
        return false;
    loaded->after_warm_up = layerspan_engine_statistics(engine);
    return true;
}

LayerspanEngine *exchange_engine(const Exchange *exchange) {
    return exchange->server->has_loaded ? exchange->server->loaded.engine : NULL;
}

const char *exchange_model_name(const Exchange *exchange) {
    return exchange->server->loaded.name;
}
