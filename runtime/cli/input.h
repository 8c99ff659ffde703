/* The texts to work on: the arguments, or the lines of a file or standard input, or all as one. */
#pragma once

#include <jansson.h>

#include "runtime/cli/command.h"
#include "runtime/cli/json_text.h"
#include "runtime/cli/lines.h"

/* How far the input has been read. */
typedef struct {
    size_t taken;    /* texts */
    uint64_t digest; /* of them, whatever their encoding and line ends */
    uint64_t offset; /* in bytes of UTF-8 */
} InputPlace;

typedef struct {
    char *const *arguments; /* NULL when reading a stream */
    int argument_count;
    int descriptor;
    FileFacts file;
    const char *name;
    bool whole, raw, jsonl, trims;
    bool translating;
    InputPlace place;
    int failure; /* the exit status after INPUT_FAILED, which has been explained */

    Lines lines;
    bool line_ended; /* the last line had a line feed */
    char *whole_text;
    JsonText json; /* the last line of JSON */
} Input;

/* It lasts until the next text is read. */
typedef struct {
    LayerspanText text;
    const LayerspanMessage *messages; /* stand in for the text, unless there are none */
    size_t message_count;
    json_t *id;           /* of a line of JSON, or NULL */
    LayerspanError error; /* the status is LAYERSPAN_OK unless the text cannot be used */
} InputText;

bool input_names_json_lines(const char *path);

/* Returns an exit status, and has said why if that is not 0. input_close is due in any case. */
int input_open(Input *input, const Invocation *invocation);
/* The same for the lines of a file, as they are. */
int input_open_lines(Input *input, const char *path, const char *encoding);
void input_close(Input *input);

/* The text is UTF-8 without a byte order mark or final line end, and CRLF becomes LF. */
InputResult input_next(Input *input, bool may_wait, InputText *text);

/* Moves past `count` texts, and gives the place that `ahead` more would lead to. Either stops early
 * where the input ends. Returns an exit status. */
int input_skip(Input *input, size_t count, size_t ahead, InputPlace *reached);

/* Whether there can be more than one text, so that each result must keep to one line. */
bool input_is_list(const Input *input);

/* About what share of the input lies before this place. Negative if that is not known. */
double input_share(const Input *input, InputPlace place);

/* Says what is wrong with the text of this number, counted from 1. */
void input_complain(const Input *input, size_t number, const char *message);
