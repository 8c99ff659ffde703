#include <signal.h>
#include <string.h>

#include "runtime/cli/command.h"
#include "runtime/cli/console.h"
#include "runtime/cli/interrupt.h"
#include "runtime/cli/train_data.h"
#include "runtime/cli/train_meter.h"

static bool should_stop(void *user) {
    const TrainMeter *meter = user;
    return interrupt_was_asked() || meter->write_errno;
}

static int run(LayerspanTraining *training, const LayerspanOptions *options, TrainMeter *meter) {
    LayerspanError error;
    LayerspanTrainingListener listener = train_meter_listener(meter);
    interrupt_asks_to_stop();
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is reported, like a full disk */
    bool ok = layerspan_training_run(training, &listener, &error);
    if (meter->write_errno)
        console_say(LAYERSPAN_FAILED, "cannot write standard output: %s",
                    strerror(meter->write_errno));
    if (!ok)
        return console_error(&error);
    train_meter_finish(meter);
    if (!layerspan_options_get(options, "no-save"))
        console_say(LAYERSPAN_OK, "the result is in %s; use it with -m",
                    layerspan_options_get(options, "output"));
    return meter->write_errno ? LAYERSPAN_FAILED : 0;
}

int command_finetune(const Invocation *invocation) {
    const LayerspanOptions *options = invocation->options;
    int status = train_data_check(options);
    if (status)
        return status;
    LayerspanError error;
    TrainMeter meter = train_meter_start(options);
    LayerspanProgress progress = {console_progress.report, &meter, console_progress.note,
                                  should_stop};
    LayerspanTraining *training = layerspan_training_create(options, &progress, &error);
    status = training ? train_data_read(training, options) : console_error(&error);
    if (!status)
        status = run(training, options, &meter);
    layerspan_training_destroy(training);
    if (status != LAYERSPAN_CANCELLED)
        return status;
    interrupt_obey();
    return LAYERSPAN_FAILED;
}
