#include "runtime/cli/meter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/cli/console.h"

enum { LEAST_CELLS = 5, MOST_CELLS = 30, TEXT_BYTES = 160 };

/* The next program may well print to the same terminal, at moments that cannot be known here. */
static bool feeds_a_program(FILE *results) {
    struct stat file;
    return fstat(fileno(results), &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

bool meter_can_draw(FILE *results) {
    const char *terminal = getenv("TERM");
    bool is_dumb = terminal && strcmp(terminal, "dumb") == 0;
    return isatty(STDERR_FILENO) && !is_dumb && !(results && feeds_a_program(results));
}

Meter meter_start(const Filter *filter) {
    const Input *input = &filter->input;
    double seconds = clock_seconds();
    return (Meter){
        input,
        .silent = !input_is_list(input) || (!input->arguments && isatty(input->descriptor)),
        .draws = meter_can_draw(filter->output.stream),
        .shares_terminal = filter->output.is_terminal,
        .first = input->place,
        .shown = input->place,
        .start_seconds = seconds,
        .shown_seconds = seconds,
    };
}

const char *meter_format_time(double seconds, char text[static 32]) {
    long whole = (long)MIN(seconds + 0.5, 1e9);
    if (whole < 3600)
        snprintf(text, 32, "%ld:%02ld", whole / 60, whole % 60);
    else
        snprintf(text, 32, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
    return text;
}

static int format_rate(const Meter *meter, InputPlace done, double seconds, char *text) {
    double rate = (double)(done.taken - meter->first.taken) / seconds;
    return snprintf(text, TEXT_BYTES, "%zu line%s, %.*f lines/s", done.taken,
                    done.taken == 1 ? "" : "s", rate < 1 ? 2 : rate < 100, rate);
}

static void describe(const Meter *meter, InputPlace done, double share, char *text) {
    double seconds = meter->shown_seconds - meter->start_seconds;
    double gained = share - input_share(meter->input, meter->first);
    int bytes = format_rate(meter, done, seconds, text);
    char left[32];
    if (share >= 0 && gained > 0)
        snprintf(text + bytes, TEXT_BYTES - bytes, ", %s left",
                 meter_format_time(seconds * (1 - share) / gained, left));
}

/* It stops short of the last column, since a line that wraps cannot be erased. */
void meter_draw(const char *text, double share) {
    struct winsize size;
    int columns = (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || !size.ws_col ? 80 : size.ws_col) - 1;
    int cells = MIN(columns - (int)strlen("100% [] ") - (int)strlen(text), MOST_CELLS);
    char bar[MOST_CELLS + 1] = "", line[2 * TEXT_BYTES];
    for (int i = 0; i < cells; i++)
        bar[i] = i < (int)(share * cells) ? '#' : '-';
    if (share < 0 || cells < LEAST_CELLS)
        snprintf(line, sizeof line, "%s", text);
    else
        snprintf(line, sizeof line, "%3d%% [%s] %s", (int)(100 * share), bar, text);
    line[MIN(strlen(line), (size_t)columns)] = '\0';
    console_draw(line);
}

void meter_update(Meter *meter, InputPlace done) {
    double seconds = clock_seconds(), waited = seconds - meter->shown_seconds;
    bool is_due = meter->draws ? waited >= METER_REDRAW_MILLISECONDS * 1e-3
                               : waited >= METER_LOG_SECONDS && done.taken > meter->shown.taken;
    if (meter->silent || !is_due)
        return;
    meter->shown_seconds = seconds;
    meter->shown = done;
    char text[TEXT_BYTES];
    double share = input_share(meter->input, done);
    describe(meter, done, share, text);
    if (meter->draws)
        meter_draw(text, share);
    else
        console_say(LAYERSPAN_OK, "%s", text);
}

void meter_make_way(const Meter *meter) {
    if (meter->shares_terminal)
        console_erase();
}

void meter_finish(const Meter *meter, InputPlace done) {
    console_erase();
    if (meter->shown_seconds == meter->start_seconds || meter->shares_terminal)
        return;
    char text[TEXT_BYTES], took[32];
    double seconds = clock_seconds() - meter->start_seconds;
    format_rate(meter, done, seconds, text);
    console_say(LAYERSPAN_OK, "%s, done in %s", text, meter_format_time(seconds, took));
}
