#include "runtime/train/run_state.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/memory.h"

enum { DIGEST_BYTES = 17 };

/* Beyond any run's, and small enough to calculate with. */
static const double MOST_COUNT = 1e15, MOST_SUM = 1e60;

/* By the option that sets each, in the order in which a difference is best explained. */
static json_t *settings_of(const RunIdentity *identity) {
    const Recipe *recipe = identity->recipe;
    const Method *method = &recipe->method;
    const Dropouts *rates = &method->dropouts;
    const struct {
        OptionId option;
        double value;
    } numbers[] = {
        {OPTION_LORA, method->adapter_rank},
        {OPTION_LORA_ALPHA, (double)method->adapter_scale * method->adapter_rank},
        {OPTION_BATCH, recipe->batch_examples},
        {OPTION_SCHEDULE, recipe->schedule},
        /* A rate that never falls does not depend on the end, so such a run can be extended. */
        {OPTION_STEPS, recipe->schedule == SCHEDULE_CONSTANT ? 0 : (double)identity->course.steps},
        {OPTION_WARMUP, (double)identity->course.warmup_steps},
        {OPTION_LR, recipe->learning_rate},
        {OPTION_WEIGHT_DECAY, recipe->weight_decay},
        {OPTION_CLIP, recipe->clip_norm},
        {OPTION_LABEL_SMOOTHING, recipe->label_smoothing},
        {OPTION_SEED, (double)recipe->seed},
        {OPTION_NO_SHUFFLE, !recipe->shuffles},
    };
    json_t *settings = json_pack("{s[fffff]}", option_table[OPTION_DROPOUT].name, rates->embedding,
                                 rates->attention, rates->hidden, rates->residual, rates->output);
    for (size_t i = 0; settings && i < COUNT_OF(numbers); i++) {
        if (json_object_set_new(settings, option_table[numbers[i].option].name,
                                json_real(numbers[i].value))) {
            json_decref(settings);
            return NULL;
        }
    }
    return settings;
}

static const char *digest_text(const RunIdentity *identity, char text[static DIGEST_BYTES]) {
    snprintf(text, DIGEST_BYTES, "%016" PRIx64, identity->data_digest);
    return text;
}

static json_t *write_curve(const Curve *curve) {
    json_t *list = json_array();
    for (const CurvePoint *point = curve->points; point < curve->points + curve->count; point++) {
        if (json_array_append_new(list, json_pack("[ffI]", point->step_sum, point->loss_sum,
                                                  (json_int_t)point->count))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *run_state_write(const RunState *state, const RunIdentity *identity, Error *error) {
    char digest[DIGEST_BYTES];
    json_t *saved =
        json_pack("{sI sf si sf si so so so sI ss ss?}", "step", (json_int_t)state->step,
                  "loss_scale", state->scale.scale, "steady_steps", state->scale.steady_steps,
                  "first_loss", state->first_loss, "wild_steps", state->wild_steps, "training",
                  write_curve(&state->training), "validation", write_curve(&state->validation),
                  "settings", settings_of(identity), "examples", (json_int_t)identity->examples,
                  "data", digest_text(identity, digest), "date", identity->date);
    return memory_checked(saved, error);
}

/* Clears `ok` unless it is a number within the bounds. */
static double bounded(const json_t *value, double least, double most, bool *ok) {
    double number = json_number_value(value);
    *ok &= json_is_number(value) && number >= least && number <= most;
    return *ok ? number : least;
}

static bool read_curve(const json_t *list, Curve *curve) {
    bool ok = json_is_array(list) && json_array_size(list) <= CURVE_POINTS;
    for (curve->count = 0; ok && curve->count < (int)json_array_size(list); curve->count++) {
        const json_t *point = json_array_get(list, curve->count);
        curve->points[curve->count] =
            (CurvePoint){bounded(json_array_get(point, 0), 0, MOST_SUM, &ok),
                         bounded(json_array_get(point, 1), -MOST_SUM, MOST_SUM, &ok),
                         (int64_t)bounded(json_array_get(point, 2), 1, MOST_COUNT, &ok)};
    }
    return ok;
}

static bool read_progress(const json_t *saved, RunState *state) {
    bool ok = true;
    state->step = (int64_t)bounded(json_object_get(saved, "step"), 1, MOST_COUNT, &ok);
    state->scale =
        (LossScale){(float)bounded(json_object_get(saved, "loss_scale"), 0, FLT_MAX / 2, &ok),
                    (int)bounded(json_object_get(saved, "steady_steps"), 0, INT_MAX - 1, &ok)};
    state->first_loss = bounded(json_object_get(saved, "first_loss"), -MOST_SUM, MOST_SUM, &ok);
    state->wild_steps = (int)bounded(json_object_get(saved, "wild_steps"), 0, INT_MAX - 1, &ok);
    return ok && read_curve(json_object_get(saved, "training"), &state->training) &&
           state->training.count &&
           read_curve(json_object_get(saved, "validation"), &state->validation);
}

static bool match_settings(const json_t *earlier, const RunIdentity *identity, Error *error) {
    USE_C_LOCALE;
    json_auto_t *settings = settings_of(identity);
    const char *name;
    json_t *now;
    json_object_foreach (settings, name, now) {
        const json_t *before = json_object_get(earlier, name);
        if (json_equal(before, now))
            continue;
        if (!json_is_number(now) || strcmp(name, option_table[OPTION_SCHEDULE].name) == 0 ||
            strcmp(name, option_table[OPTION_NO_SHUFFLE].name) == 0)
            return error_set(error, STATUS_INVALID, "it was made with another setting of --%s",
                             name);
        return error_set(error, STATUS_INVALID, "it was made with --%s %.7g, not %.7g", name,
                         json_number_value(before), json_number_value(now));
    }
    return settings || memory_exhausted(error);
}

bool run_state_read(const json_t *saved, const RunIdentity *identity, RunState *state,
                    Error *error) {
    const char *data = json_string_value(json_object_get(saved, "data"));
    char digest[DIGEST_BYTES];
    if (!data || !read_progress(saved, state))
        return error_set(error, STATUS_INVALID, "its record of the run is damaged");
    if (strcmp(data, digest_text(identity, digest)) != 0)
        return error_set(error, STATUS_INVALID,
                         "it was made with other data (%lld examples then, %zu now); --data, its "
                         "fields, --context, --hold-out, the languages and the model's tokenizer "
                         "must stay the same",
                         json_integer_value(json_object_get(saved, "examples")),
                         identity->examples);
    return match_settings(json_object_get(saved, "settings"), identity, error) &&
           (state->step <= identity->course.steps ||
            error_set(error, STATUS_INVALID, "it is of step %lld, and this run has only %lld steps",
                      (long long)state->step, (long long)identity->course.steps));
}

const char *run_state_date(const json_t *saved) {
    return json_string_value(json_object_get(saved, "date"));
}
