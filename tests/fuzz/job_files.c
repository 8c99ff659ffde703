/* What a file job reads. The first line is "state" before a state file, or else names a way to
 * read the input after it: "lines", "whole" or "jsonl", and perhaps an encoding. */
#include <assert.h>
#include <string.h>
#include <unicode/ustring.h>

#include "runtime/cli/console.h"
#include "runtime/cli/job_settings.h"
#include "runtime/cli/job_state.h"
#include "tests/fuzz/fuzz.h"

static bool accepts_state(LayerspanText text) {
    JobState state = {0}, again = {0};
    LayerspanError error;
    if (!job_state_parse(&state, text, "state", &error))
        return fuzz_refused(error.message);
    char written[JOB_STATE_MAX_BYTES];
    size_t bytes = job_state_format(&state, written);
    bool read = job_state_parse(&again, (LayerspanText){written, bytes}, "state", &error);
    assert(!bytes ||
           (read && again.lines == state.lines && again.input_digest == state.input_digest &&
            again.finished == state.finished && json_equal(again.settings, state.settings)));
    json_t *other = json_pack("{ss}", "beams", "not a number");
    if (!job_settings_match(state.settings, other, &error))
        fuzz_refused(error.message);
    json_decref(other);
    json_decref(state.settings);
    json_decref(again.settings);
    return true;
}

static void check_text(const Input *input, LayerspanText text) {
    UErrorCode code = U_ZERO_ERROR;
    u_strFromUTF8(NULL, 0, NULL, text.data, (int32_t)text.bytes, &code);
    assert(code != U_INVALID_CHAR_FOUND);
    for (size_t i = 0; !input->jsonl && i < text.bytes; i++)
        assert(text.data[i] && (input->whole || !strchr("\r\n", text.data[i])));
}

/* Looking ahead, as a resumed job does, must see what reading does. */
static bool reads_all(Input *input) {
    InputPlace end;
    InputText text;
    if (input_skip(input, 0, SIZE_MAX, &end))
        return false;
    bool ok = true;
    while (input_next(input, true, &text) == INPUT_TEXT) {
        if (text.error.status)
            ok = fuzz_refused(text.error.message);
        else
            check_text(input, text.text);
    }
    assert(input->place.taken == end.taken && input->place.digest == end.digest);
    return ok;
}

static bool accepts_input(const char *way, const char *encoding, LayerspanText text) {
    LayerspanError error = {0};
    LayerspanOptions *options = layerspan_options_create(&error);
    Input input = {0};
    console_divert(&error);
    bool ok =
        layerspan_options_set(options, "input", fuzz_write("in", text.data, text.bytes), &error) &&
        (strcmp(way, "lines") == 0 || layerspan_options_set(options, way, "true", &error)) &&
        (!*encoding || layerspan_options_set(options, "encoding", encoding, &error)) &&
        !input_open(&input, &(Invocation){options}) && reads_all(&input);
    input_close(&input);
    layerspan_options_destroy(options);
    return error.status ? fuzz_refused(error.message) : ok;
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    char head[48] = "", way[6] = "", encoding[32] = "";
    const uint8_t *end = memchr(bytes, '\n', size < sizeof head ? size : sizeof head);
    if (!end)
        return false;
    memcpy(head, bytes, end - bytes);
    sscanf(head, "%5s %31[-_a-zA-Z0-9]", way, encoding);
    LayerspanText text = {(const char *)end + 1, bytes + size - end - 1};
    if (strcmp(way, "state") == 0)
        return accepts_state(text);
    return strlen(way) == 5 && strstr("lines whole jsonl", way) &&
           accepts_input(way, encoding, text);
}
