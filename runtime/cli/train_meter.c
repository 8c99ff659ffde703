#include "runtime/cli/train_meter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "runtime/cli/console.h"
#include "runtime/cli/meter.h"

enum { MEAN_STEPS = 20 };

/* A validation loss this much above an earlier one is more than noise. */
static const double WORSE = 1.02;

TrainMeter train_meter_start(const LayerspanOptions *options) {
    bool json = layerspan_options_get(options, "json");
    return (TrainMeter){json, meter_can_draw(json ? stdout : NULL)};
}

static void write_json(TrainMeter *meter, const LayerspanTrainingStep *step) {
    printf("{\"step\": %" PRId64 ", \"loss\": %.9g, \"epoch\": %.6g, \"learning_rate\": %.9g, "
           "\"gradient_norm\": %.9g, \"tokens\": %" PRIu64 ", \"seconds\": %.6g",
           step->step, step->loss, step->epoch, step->learning_rate, step->gradient_norm,
           step->tokens, step->seconds);
    if (meter->owes_validation)
        printf(", \"initial_validation_loss\": %.9g", meter->first_validation);
    if (step->validated)
        printf(", \"validation_loss\": %.9g", step->validation_loss);
    meter->owes_validation = false;
    if ((puts("}") < 0 || fflush(stdout)) && !meter->write_errno)
        meter->write_errno = errno;
}

static void show_validation(TrainMeter *meter, const LayerspanTrainingStep *step) {
    if (!meter->validations++)
        meter->first_validation = step->validation_loss;
    if (meter->validations == 1 || step->validation_loss < meter->best_validation) {
        meter->best_validation = step->validation_loss;
        meter->best_step = step->step;
    }
    meter->owes_validation = !step->trained;
    if (step->trained)
        console_say(LAYERSPAN_OK, "step %" PRId64 "/%" PRId64 ": loss %.4f, validation loss %.4f",
                    step->step, step->steps, meter->recent_loss, step->validation_loss);
    else
        console_say(LAYERSPAN_OK, "before training: validation loss %.4f", step->validation_loss);
}

static void show_progress(TrainMeter *meter, const LayerspanTrainingStep *step) {
    double now = clock_seconds(), done = (double)(step->step - meter->first_step);
    double interval = meter->draws ? METER_REDRAW_MILLISECONDS * 1e-3 : METER_LOG_SECONDS;
    if (now - meter->shown_seconds < interval && done > 1 && !(meter->draws && step->validated))
        return;
    meter->shown_seconds = now;
    char text[160], left[32];
    meter_format_time((now - meter->start_seconds) / done * (double)(step->steps - step->step),
                      left);
    snprintf(text, sizeof text, "step %" PRId64 "/%" PRId64 ", loss %.3f, %.0f tokens/s, %s left",
             step->step, step->steps, meter->recent_loss, meter->tokens / meter->training_seconds,
             left);
    if (meter->draws)
        meter_draw(text, (double)step->step / (double)step->steps);
    else
        console_say(LAYERSPAN_OK, "%s", text);
}

static void hear_step(void *user, const LayerspanTrainingStep *step) {
    TrainMeter *meter = user;
    meter->last = *step;
    if (step->trained) {
        meter->tokens += (double)step->tokens;
        meter->training_seconds += step->seconds;
        meter->recent_loss += (step->loss - meter->recent_loss) /
                              (double)MIN(step->step - meter->first_step, MEAN_STEPS);
    } else {
        meter->first_step = step->step;
        meter->start_seconds = clock_seconds();
    }
    if (step->trained && meter->json) {
        console_erase();
        write_json(meter, step);
    }
    if (step->validated)
        show_validation(meter, step);
    if (step->trained)
        show_progress(meter, step);
}

static void hear_sample(void *user, const char *input, const char *output) {
    (void)user;
    console_say(LAYERSPAN_OK, "sample: %s", input);
    console_say(LAYERSPAN_OK, "     -> %s", output);
}

LayerspanTrainingListener train_meter_listener(TrainMeter *meter) {
    return (LayerspanTrainingListener){hear_step, hear_sample, meter};
}

void train_meter_finish(const TrainMeter *meter) {
    const LayerspanTrainingStep *last = &meter->last;
    int64_t steps = last->step - meter->first_step;
    char took[32];
    if (steps)
        console_say(LAYERSPAN_OK, "%" PRId64 " step%s in %s, %.0f tokens/s", steps,
                    steps == 1 ? "" : "s",
                    meter_format_time(clock_seconds() - meter->start_seconds, took),
                    meter->tokens / meter->training_seconds);
    if (last->validated && last->validation_loss > WORSE * meter->best_validation)
        console_say(LAYERSPAN_OK,
                    "the validation loss was lowest at step %" PRId64 ", %.4f against %.4f at the "
                    "end; fewer --epochs or a lower --lr may give a better model",
                    meter->best_step, meter->best_validation, last->validation_loss);
}
