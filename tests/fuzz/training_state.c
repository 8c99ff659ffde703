/* What --resume reads of a run's folder: a checkpoint's "about" and, after a form feed, the record
 * of what the run wrote. An input that does not start with a brace is the whole checkpoint. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/checkpoint/tensor_writer.h"
#include "runtime/train/run_state.h"
#include "runtime/train/saving.h"
#include "tests/fuzz/fuzz.h"

/* With the right checksum, which no fuzzer would find. */
static void write_checkpoint(const uint8_t *about, size_t size) {
    Error error;
    TensorWriter writer = {0};
    size_t padded = size_round_up(size, 8);
    AUTO_FREE char *text = memory_alloc(padded, 1, &error);
    memcpy(memset(text, ' ', padded), about, size);
    const char *path = fuzz_write(RUN_CHECKPOINT_FILE, "", 0);
    assert(unlink(path) == 0 && tensor_writer_declare_bytes(&writer, "about", padded, &error) &&
           tensor_writer_declare_bytes(&writer, "checksum", sizeof writer.checksum, &error) &&
           tensor_writer_open(&writer, path, &error) &&
           tensor_writer_put(&writer, "about", 0, text, padded, &error));
    uint64_t checksum = writer.checksum;
    assert(tensor_writer_put(&writer, "checksum", 0, &checksum, sizeof checksum, &error));
    tensor_writer_release(&writer);
}

/* A run can take a step from the state, save it, and go on from that. */
static bool go_on(RunFolder *folder, json_t *saved, Error *error) {
    static const Recipe recipe = {.batch_examples = 2, .learning_rate = 0.5, .shuffles = true};
    static const RunIdentity identity = {&recipe, {1000, 2}, 4, 0xabc};
    static RunState state;
    if (!run_state_read(saved, &identity, &state, error))
        return false;
    assert(isfinite(state.scale.scale) && state.scale.scale >= 0);
    state.scale.steady_steps++;
    state.wild_steps++;
    curve_add(&state.training, state.step, 1);
    curve_add(&state.validation, state.step, 1);
    json_auto_t *again = run_state_write(&state, &identity, error);
    AUTO_FREE char *plot =
        curve_plot(&state.training, &state.validation, identity.course.steps, error);
    assert(again && plot && !strstr(plot, "nan") && !strstr(plot, "inf"));
    assert(run_folder_stage_bytes(folder, "loss.svg", plot, strlen(plot), error) &&
           run_folder_publish(folder, "*", error));
    return true;
}

static bool remove_file(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name);
    return unlink(path) == 0;
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size,
                  *feed = size && *bytes == '{' ? memchr(bytes, '\f', size) : NULL;
    if (size && *bytes == '{')
        write_checkpoint(bytes, (feed ?: end) - bytes);
    else
        fuzz_write(RUN_CHECKPOINT_FILE, bytes, size);
    Error error;
    RunFolder *folder = run_folder_open(fuzz_folder(), &(Reporter){0}, &error);
    assert(folder);
    fuzz_write(".layerspan/written.json", feed ? feed + 1 : end, feed ? end - feed - 1 : 0);
    fuzz_write("loss.svg", "<svg/>", 6);
    fuzz_write("notes", "the user's", 10);
    SavedCheckpoint *saved;
    bool accepted = saved_checkpoint_open(folder, &saved, &error) &&
                    go_on(folder, saved_checkpoint_state(saved), &error);
    saved_checkpoint_close(saved);
    run_folder_close(folder);
    remove_file("loss.svg.kept-1");
    assert(remove_file("notes") && remove_file(RUN_CHECKPOINT_FILE));
    return accepted || fuzz_refused(error.message);
}
