#include "runtime/cli/lines.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/cli/console.h"

enum { READ_BYTES = 1 << 16 };

void lines_release(Lines *lines) {
    source_destroy(lines->source);
    free(lines->buffer);
}

static bool make_room(Lines *lines, LayerspanError *error) {
    size_t spent = lines->start - (lines->holding ? lines->offset - lines->held_offset : 0);
    if (spent) {
        memmove(lines->buffer, lines->buffer + spent, lines->end - spent);
        lines->start -= spent;
        lines->end -= spent;
    }
    if (lines->capacity - lines->end >= READ_BYTES)
        return true;
    size_t capacity = 2 * (lines->end + READ_BYTES);
    char *buffer = realloc(lines->buffer, capacity);
    if (!buffer)
        return console_fill_error(error, LAYERSPAN_FAILED, "out of host memory");
    lines->buffer = buffer;
    lines->capacity = capacity;
    return true;
}

static InputResult read_more(Lines *lines, bool may_wait, LayerspanError *error) {
    if (!make_room(lines, error))
        return INPUT_FAILED;
    size_t bytes = READ_BYTES;
    InputResult result =
        source_read(lines->source, may_wait, lines->buffer + lines->end, &bytes, error);
    lines->end += result == INPUT_TEXT ? bytes : 0;
    lines->at_end = result == INPUT_END;
    return lines->at_end ? INPUT_TEXT : result;
}

/* Moves `searched` past the line feed, or else to the end of what has been read. */
static bool find_line_end(Lines *lines) {
    size_t from = lines->start + lines->searched;
    const char *feed = lines->whole || from == lines->end
                           ? NULL
                           : memchr(lines->buffer + from, '\n', lines->end - from);
    lines->searched = (feed ? (size_t)(feed + 1 - lines->buffer) : lines->end) - lines->start;
    return feed;
}

static LayerspanText take_searched(Lines *lines) {
    LayerspanText text = {lines->buffer + lines->start, lines->searched};
    lines->start += text.bytes;
    lines->offset += text.bytes;
    lines->searched = 0;
    return text;
}

InputResult lines_next(Lines *lines, bool may_wait, LayerspanText *line, LayerspanError *error) {
    for (;;) {
        bool has_end = find_line_end(lines);
        lines->skipping |= lines->searched > LINES_MAX_BYTES;
        lines->at_end |= lines->skipping && lines->whole; /* since no line can follow */
        if (has_end || lines->at_end) {
            bool too_long = lines->skipping;
            lines->skipping = false;
            *line = take_searched(lines);
            if (too_long)
                *line = (LayerspanText){0};
            return too_long || line->bytes ? INPUT_TEXT : INPUT_END;
        }
        if (lines->skipping)
            take_searched(lines);
        InputResult result = read_more(lines, may_wait, error);
        if (result != INPUT_TEXT)
            return result;
    }
}

void lines_hold(Lines *lines) {
    lines->holding = true;
    lines->held_offset = lines->offset;
}

void lines_rewind(Lines *lines) {
    lines->holding = false;
    lines->start -= lines->offset - lines->held_offset;
    lines->offset = lines->held_offset;
    lines->searched = 0;
}
