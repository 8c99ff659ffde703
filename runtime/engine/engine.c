/* Start-up, with the cheap checks first: nothing is downloaded for a run that cannot work. */
#include "runtime/engine/engine.h"

#include <limits.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/engine/boundary.h"
#include "runtime/ranks/ranks.h"
#include "runtime/report/report.h"

static bool open_tokenizer(Engine *engine, const Options *options, Error *error) {
    return options_flag(options, OPTION_TOKENS_ONLY) ||
           codec_open(&engine->codec, &engine->blueprint, engine->blueprint.generation.forced_first,
                      error);
}

static bool open_trace(Engine *engine, const char *path, Error *error) {
    engine->trace = path ? trace_open(path, error) : NULL;
    return !path || engine->trace;
}

static bool is_timed(const Engine *engine) {
    return engine->trace || engine->tallies;
}

static bool start_runners(Engine *engine, Error *error) {
    const Blueprint *blueprint = &engine->blueprint;
    engine->feeder = feeder_create(engine, error);
    if (!engine->feeder)
        return false;
    engine->cache_slots = INT_MAX;
    if (engine->trace)
        trace_start(engine->trace);
    for (int r = 0; r < blueprint->plan.replica_count; r++) {
        Pipeline *pipeline = engine->fleet.pipelines[r];
        if (is_timed(engine) && !pipeline_trace(pipeline, engine->trace, r, error))
            return false;
        engine->cache_slots =
            MIN(engine->cache_slots, blueprint->plan.replicas[r].limits.cache_slots);
        engine->runners[r] =
            runner_create(pipeline, blueprint->program, &blueprint->plan.replicas[r],
                          engine->tallies, (RunnerListener){feeder_hear, engine->feeder, r}, error);
        if (!engine->runners[r])
            return false;
    }
    return true;
}

static bool describe_plan(Engine *engine, const PlanInput *input, Error *error) {
    View view = {0};
    if (view_of_model(engine->name, input, &engine->blueprint.plan, &view, error))
        engine->plan_json = report_json(&view, error);
    view_release(&view);
    return engine->plan_json;
}

static bool start(Engine *engine, const Reporter *reporter, Error *error) {
    Blueprint *blueprint = &engine->blueprint;
    Plan *plan = &blueprint->plan;
    const Machine *machine = &blueprint->machine;
    if (machine->place_count > machine->choices.count && reporter->note)
        reporter->note(reporter->user, "the model does not fit the GPUs alone, so the CPU takes "
                                       "layers too; `layerspan plan` shows which");
    if (!fleet_connect(&engine->fleet, blueprint, error))
        return false;
    pipelines_note_fallbacks(engine->fleet.pipelines, plan->replica_count, reporter);
    PlanInput input = blueprint_input(blueprint);
    if (!blueprint_revise(blueprint, error) || !describe_plan(engine, &input, error))
        return false;
    /* Statistics tell what other ranks' GPUs have free once they are loaded. */
    return fleet_load(&engine->fleet, blueprint, engine->weights, is_timed(engine), reporter,
                      error) &&
           machine_refresh(machine, error) && start_runners(engine, error);
}

LayerspanEngine *layerspan_engine_create(const LayerspanOptions *options,
                                         const LayerspanProgress *progress,
                                         LayerspanError *published) {
    Error error;
    Reporter reporter = reporter_for(progress);
    Engine *engine = memory_alloc(1, sizeof *engine, &error);
    if (!engine)
        return publish_error(&error, published);
    engine->tallies = options_flag(options, OPTION_STATISTICS);
    engine->languages_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (open_trace(engine, options->texts[OPTION_TRACE], &error) &&
        blueprint_open(&engine->blueprint, options, &reporter, &error) &&
        blueprint_plan(&engine->blueprint, options, false, &error) &&
        (engine->name = memory_printf(&error, "%s", options->texts[OPTION_MODEL])) &&
        open_tokenizer(engine, options, &error) && client_open_own(engine, options, &error) &&
        blueprint_open_weights(&engine->blueprint, options, &engine->checkpoint, &engine->weights,
                               &error) &&
        start(engine, &reporter, &error))
        return engine;
    layerspan_engine_destroy(engine);
    return publish_error(&error, published);
}

void layerspan_engine_destroy(LayerspanEngine *engine) {
    if (!engine)
        return;
    for (int r = 0; r < MAX_STAGES; r++)
        runner_destroy(engine->runners[r]);
    fleet_close(&engine->fleet);
    feeder_destroy(engine->feeder);
    trace_destroy(engine->trace);
    weight_source_destroy(engine->weights);
    if (engine->checkpoint)
        checkpoint_close(engine->checkpoint);
    codec_close(&engine->codec);
    free(engine->client.settings.task.system);
    blueprint_close(&engine->blueprint);
    free(engine->languages);
    free(engine->plan_json);
    free(engine->name);
    free(engine);
}

bool layerspan_engine_finish_trace(LayerspanEngine *engine, LayerspanError *published) {
    Error error;
    return !engine->trace || trace_finish(engine->trace, &error) ||
           publish_error(&error, published);
}

LayerspanModel layerspan_engine_model(const LayerspanEngine *engine) {
    const Description *model = engine_model(engine);
    const Codec *codec = &engine->codec;
    return (LayerspanModel){.name = engine->name,
                            .vocabulary = model->vocabulary,
                            .positions = model->positions,
                            .has_encoder = model->encoder.layers > 0,
                            .translates = codec_translates(codec),
                            .needs_source = directions_need_source(&codec->directions),
                            .generates = !codec_translates(codec) || codec->directions.other_tasks,
                            .has_chat_template = codec->chat.markup || codec->chat.refusal,
                            .chats = codec->chat.markup};
}

bool layerspan_engine_check(const LayerspanEngine *engine, LayerspanError *published) {
    Error error;
    return (feeder_check(engine->feeder, &error) && ranks_check(&error)) ||
           publish_error(&error, published);
}

void layerspan_engine_note_losses(LayerspanEngine *engine, const LayerspanProgress *progress) {
    feeder_note_losses(engine->feeder, reporter_for(progress));
}

const char *layerspan_engine_plan(const LayerspanEngine *engine) {
    return engine->plan_json;
}

const LayerspanLanguage *layerspan_engine_languages(LayerspanEngine *engine, size_t *count,
                                                    LayerspanError *published) {
    Error error;
    pthread_mutex_lock(&engine->languages_lock);
    if (!engine->languages)
        engine->languages = languages_describe(&engine->codec.directions.languages, &error);
    const LayerspanLanguage *languages = engine->languages;
    *count = engine->codec.directions.languages.count;
    pthread_mutex_unlock(&engine->languages_lock);
    return languages ? languages : publish_error(&error, published);
}

size_t layerspan_engine_queue_length(const LayerspanEngine *engine) {
    return engine->blueprint.plan.queue_requests;
}
