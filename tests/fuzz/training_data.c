/* What `finetune --data` reads, as far as examples. The first line is a fixture's name, the file's
 * name and any options as NAME=VALUE. After a form feed comes the file of --target-data. */
#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/cli/console.h"
#include "runtime/cli/train_data.h"
#include "runtime/engine/training.h"
#include "tests/fuzz/fuzz.h"

static struct {
    const char *name, *options[4];
    LayerspanOptions *settings;
    Training *training;
} models[] = {
    {"nllb", {"from", "en", "to", "fr"}},
    {"t5", {"raw", "true"}},
    {"gpt2"},
    {"qwen2", {"chat", "true"}},
};

/* Each is opened once. */
static Training *training_of(const char *name) {
    size_t index = 0;
    while (index + 1 < COUNT_OF(models) && strcmp(name, models[index].name) != 0)
        index++;
    typeof(*models) *model = &models[index];
    if (!model->training) {
        LayerspanError error;
        char path[4096];
        snprintf(path, sizeof path, FIXTURES "/%s", model->name);
        const char *const *own = model->options;
        const char *settings[][2] = {{"model", path},
                                     {"no-save", "true"},
                                     {"context", "32"},
                                     {own[0], own[1]},
                                     {own[2], own[3]}};
        model->settings = layerspan_options_create(&error);
        for (size_t i = 0; i < COUNT_OF(settings) && settings[i][0]; i++)
            assert(layerspan_options_set(model->settings, settings[i][0], settings[i][1], &error));
        model->training = layerspan_training_create(model->settings, NULL, &error);
    }
    assert(model->training);
    return model->training;
}

static void forget_data(Training *training) {
    for (int use = 0; use < DATA_USES; use++) {
        running_text_release(&training->texts[use]);
        dataset_release(&training->data[use]);
        training->texts[use] = (RunningText){0};
        training->data[use] = (Dataset){0};
    }
}

/* All that the trainer relies on. */
static void check_examples(const Training *training, const Dataset *data) {
    const int *context = training->recipe.context;
    Gathered batch = {0};
    for (size_t i = 0; i < data->count; i++) {
        assert(dataset_gather(data, NULL, i, 1, &batch, &(Error){0}) && batch.targets);
        const Example *example = batch.examples;
        assert(!example->counts[SIDE_SOURCE] == !context[SIDE_SOURCE]);
        for (Side side = 0; side < SIDES; side++) {
            assert(example->counts[side] <= context[side]);
            for (int row = 0; row < example->counts[side]; row++)
                assert((unsigned)example->tokens[side][row] <
                       (unsigned)training->lesson.vocabulary);
        }
        for (int row = 0; row < example->counts[SIDE_TARGET]; row++)
            assert(example->targets[row] < training->lesson.vocabulary);
    }
    gathered_release(&batch);
}

static void set_options(char *words, LayerspanOptions *options) {
    static const char *const NAMES[] = {"format",   "source-field", "target-field",
                                        "encoding", "skip-bad",     "truncate"};
    for (char *value; (value = strsep(&words, " "));) {
        const char *name = strsep(&value, "=");
        for (size_t i = 0; value && i < COUNT_OF(NAMES); i++)
            if (strcmp(name, NAMES[i]) == 0)
                layerspan_options_set(options, name, value, &(LayerspanError){0});
    }
}

static bool read_files(Training *training, const LayerspanOptions *options) {
    LayerspanError said = {0};
    Error error;
    training->lesson.truncates = layerspan_options_get(options, "truncate");
    console_divert(&said);
    int status = train_data_check(options) ?: train_data_read(training, options);
    console_divert(NULL);
    assert(status == LAYERSPAN_OK || status == LAYERSPAN_INVALID);
    if (status)
        return fuzz_refused(said.message);
    if (!training_finish_data(training, &error))
        return fuzz_refused(error.message);
    for (int use = 0; use < DATA_USES; use++)
        check_examples(training, &training->data[use]);
    return true;
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    char header[128] = "", *words = header, name[sizeof header + 8];
    size_t at = 0;
    for (; at < size && at + 1 < sizeof header && isprint(bytes[at]); at++)
        header[at] = (char)(bytes[at] == '/' ? '_' : bytes[at]);
    at += at < size;
    Training *training = training_of(strsep(&words, " "));
    snprintf(name, sizeof name, "data-%s", strsep(&words, " ") ?: "");

    LayerspanError error;
    LayerspanOptions *options = layerspan_options_create(&error);
    set_options(words, options);
    const uint8_t *feed = memchr(bytes + at, '\f', size - at), *end = bytes + size;
    if (feed)
        assert(layerspan_options_set(options, "target-data",
                                     fuzz_write("targets", feed + 1, end - feed - 1), &error));
    const char *path = fuzz_write(name, bytes + at, (feed ?: end) - bytes - at);
    assert(layerspan_options_set(options, "data", path, &error));
    bool accepted = read_files(training, options);
    forget_data(training);
    unlink(path);
    layerspan_options_destroy(options);
    return accepted;
}
