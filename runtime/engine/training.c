#include "runtime/engine/training.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/engine/boundary.h"
#include "runtime/report/page.h"
#include "runtime/train/run_state.h"

/* By default, validation gets enough to show a trend and too little to be missed. */
enum { MOST_HELD_EXAMPLES = 200, MOST_HELD_TOKENS = 1 << 15, EXAMPLES_PER_HELD = 20 };

void training_note(const Training *training, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (training->reporter.note)
        training->reporter.note(training->reporter.user, text);
}

static bool check_options(const Options *options, Error *error) {
    if (options->texts[OPTION_VALIDATION] && options_number(options, OPTION_HOLD_OUT, 0) > 0)
        return error_set(error, STATUS_INVALID, "give --validation or --hold-out, not both");
    if (!options_flag(options, OPTION_NO_SAVE))
        return options->texts[OPTION_OUTPUT] ||
               error_set(error, STATUS_INVALID,
                         "name a folder for the result with -o, or give --no-save");
    return !(options->texts[OPTION_OUTPUT] || options_flag(options, OPTION_RESUME)) ||
           error_set(error, STATUS_INVALID, "--no-save goes with neither -o nor --resume");
}

static bool open_folder(Training *training, Error *error) {
    const char *path = training->options->texts[OPTION_OUTPUT];
    bool resumes = options_flag(training->options, OPTION_RESUME);
    if (!path)
        return true;
    if (!(training->folder = run_folder_open(path, &training->reporter, error)))
        return false;
    if (!resumes)
        return !run_folder_has_checkpoint(training->folder) ||
               error_set(error, STATUS_INVALID,
                         "%s holds an earlier run; add --resume to carry on with it, or name "
                         "another folder",
                         path);
    if (!saved_checkpoint_open(training->folder, &training->saved, error))
        return false;
    if (!training->saved)
        training_note(training, "%s has no checkpoint, so the run starts at its first step", path);
    return true;
}

static bool open_lesson(Training *training, Error *error) {
    Blueprint *blueprint = &training->blueprint;
    Generation *generation = &blueprint->generation;
    Codec *codec = &training->codec;
    const Task *task = &training->task;
    const char *date =
        training->saved ? run_state_date(saved_checkpoint_state(training->saved)) : NULL;
    if (!codec_open(codec, blueprint, generation->forced_first, error) ||
        !tokenizer_open_targets(codec->tokenizer, blueprint->repository, error) ||
        !chat_fix_date(&codec->chat, date, error) ||
        !codec_apply_options(codec, training->options, &training->task, error) ||
        (task->translates && !directions_check(&codec->directions, &task->direction, error)))
        return false;
    if (direction_token(&task->direction, SIDE_TARGET) != UNSET)
        generation->forced_first = direction_token(&task->direction, SIDE_TARGET);
    training->lesson = (Lesson){codec,
                                task,
                                generation,
                                &training->recipe,
                                blueprint->program->description.vocabulary,
                                options_flag(training->options, OPTION_TRUNCATE)};
    return true;
}

LayerspanTraining *layerspan_training_create(const LayerspanOptions *options,
                                             const LayerspanProgress *progress,
                                             LayerspanError *published) {
    Error error;
    Training *training = memory_alloc(1, sizeof *training, &error);
    if (!training)
        return publish_error(&error, published);
    Blueprint *blueprint = &training->blueprint;
    training->options = options;
    training->reporter = reporter_for(progress);
    if (check_options(options, &error) &&
        blueprint_open(blueprint, options, &training->reporter, &error) &&
        recipe_read(options, &blueprint->program->description, &training->recipe, &error) &&
        blueprint_read_generation(blueprint, &error) && open_folder(training, &error) &&
        open_lesson(training, &error))
        return training;
    layerspan_training_destroy(training);
    return publish_error(&error, published);
}

void layerspan_training_destroy(LayerspanTraining *training) {
    if (!training)
        return;
    for (int use = 0; use < DATA_USES; use++) {
        running_text_release(&training->texts[use]);
        dataset_release(&training->data[use]);
    }
    saved_checkpoint_close(training->saved);
    run_folder_close(training->folder);
    lesson_release(&training->lesson);
    free(training->task.system);
    codec_close(&training->codec);
    blueprint_close(&training->blueprint);
    free(training);
}

bool layerspan_training_has_encoder(const LayerspanTraining *training) {
    return training->blueprint.program->description.encoder.layers > 0;
}

/* No call adds a gibibyte, so the tokens stay below what a data set can index. */
static bool check_room(const Training *training, LayerspanDataUse use, Error *error) {
    size_t tokens = training->data[0].tokens.count + training->data[1].tokens.count;
    if ((unsigned)use >= DATA_USES)
        return error_set(error, STATUS_INVALID, "%d is not a LayerspanDataUse", (int)use);
    return tokens < LAYERSPAN_MAX_TRAINING_TOKENS ||
           error_set(error, STATUS_NO_FIT, "the data has reached the limit of %zu tokens",
                     LAYERSPAN_MAX_TRAINING_TOKENS);
}

bool layerspan_training_add(LayerspanTraining *training, LayerspanDataUse use,
                            const LayerspanExample *example, const char **warning,
                            LayerspanError *published) {
    Error error;
    Lesson *lesson = &training->lesson;
    bool ok = check_room(training, use, &error) &&
              lesson_add(lesson, example, &training->data[use], &error);
    *warning = ok && *lesson->warning ? lesson->warning : NULL;
    return ok || publish_error(&error, published);
}

bool layerspan_training_add_text(LayerspanTraining *training, LayerspanDataUse use,
                                 LayerspanText text, bool ends_document,
                                 LayerspanError *published) {
    Error error;
    return (check_room(training, use, &error) &&
            running_text_add(&training->texts[use], &training->lesson, text, ends_document,
                             &training->data[use], &error)) ||
           publish_error(&error, published);
}

static bool hold_out(Training *training, Error *error) {
    Dataset *all = &training->data[LAYERSPAN_DATA_TRAINING];
    double share = options_number(training->options, OPTION_HOLD_OUT, -1);
    size_t count = MIN(all->count / EXAMPLES_PER_HELD, MOST_HELD_EXAMPLES);
    count = MIN(count, MAX(MOST_HELD_TOKENS * all->count / all->tokens.count, 1));
    if (share >= 0)
        count = MIN((size_t)fmax(round(share * (double)all->count), share > 0), all->count - 1);
    if (count && share < 0)
        training_note(training,
                      "%zu of %zu examples are held out for validation; --hold-out 0 trains on all",
                      count, all->count);
    else if (!count && share != 0)
        training_note(training, "there are too few examples to hold any out for validation");
    return dataset_hold_out(all, count, &training->data[LAYERSPAN_DATA_VALIDATION], error);
}

bool training_finish_data(Training *training, Error *error) {
    size_t lossy = training->lesson.lossy_examples;
    for (int use = 0; use < DATA_USES; use++)
        if (!running_text_finish(&training->texts[use], &training->lesson, &training->data[use],
                                 error))
            return false;
    if (!training->data[LAYERSPAN_DATA_TRAINING].count)
        return error_set(error, STATUS_INVALID, "--data has nothing to learn from");
    if (lossy)
        training_note(
            training,
            "the tokenizer lacks characters of %zu example%s, which get the unknown token", lossy,
            plural((long long)lossy));
    if (training->data[LAYERSPAN_DATA_VALIDATION].count)
        return true;
    return training->options->texts[OPTION_VALIDATION]
               ? error_set(error, STATUS_INVALID, "--validation has no examples")
               : hold_out(training, error);
}
