#include "runtime/cli/input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include "runtime/cli/console.h"
#include "runtime/cli/digest.h"

bool input_names_json_lines(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && (strcasecmp(suffix, ".jsonl") == 0 || strcasecmp(suffix, ".ndjson") == 0);
}

static int open_stream(Input *input, const char *path, const char *encoding) {
    if (path && strcmp(path, "-") != 0) {
        input->name = path;
        input->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    }
    int status = input->descriptor < 0
                     ? console_cannot("read", path)
                     : file_facts_find_open("read", input->name, input->descriptor, &input->file);
    if (status)
        return status;
    if (S_ISDIR(input->file.mode))
        return console_say(LAYERSPAN_INVALID, "cannot read %s: it is a folder", input->name);
    LayerspanError error;
    input->lines =
        (Lines){source_create(input->descriptor, &input->file, encoding, &error), input->whole};
    if (!input->lines.source)
        return console_error(&error);
    input->whole_text = input->whole ? malloc(LINES_MAX_BYTES) : NULL;
    return input->whole && !input->whole_text ? console_out_of_memory() : 0;
}

int input_open(Input *input, const Invocation *invocation) {
    const LayerspanOptions *options = invocation->options;
    const char *path = layerspan_options_get(options, "input");
    *input = (Input){.name = "standard input",
                     .whole = layerspan_options_get(options, "whole"),
                     .raw = layerspan_options_get(options, "raw"),
                     .jsonl = layerspan_options_get(options, "jsonl"),
                     .trims = invocation->trims_texts,
                     .place.digest = DIGEST_START};
    input->translating =
        layerspan_options_get(options, "translate") || layerspan_options_get(options, "to");
    if (input->whole && input->jsonl)
        return console_say(LAYERSPAN_INVALID, "give --whole or --jsonl, not both");
    input->jsonl |= path && !input->whole && input_names_json_lines(path);
    if (!invocation->text_count)
        return open_stream(input, path, layerspan_options_get(options, "encoding"));
    input->arguments = invocation->texts;
    input->argument_count = invocation->text_count;
    if (path)
        return console_say(LAYERSPAN_INVALID, "give text as arguments or with -i, not both");
    if (input->whole && input->argument_count > 1)
        return console_say(LAYERSPAN_INVALID, "--whole takes one text; put it in quotes");
    return 0;
}

int input_open_lines(Input *input, const char *path, const char *encoding) {
    *input = (Input){.name = "standard input"};
    return open_stream(input, path, encoding);
}

void input_close(Input *input) {
    if (input->descriptor > STDERR_FILENO)
        close(input->descriptor);
    lines_release(&input->lines);
    free(input->whole_text);
    json_text_release(&input->json);
}

static LayerspanText without_ends(LayerspanText line) {
    /* Files that were joined with cat have a mark at the start of each part. */
    if (line.bytes >= 3 && memcmp(line.data, "\xef\xbb\xbf", 3) == 0)
        line = (LayerspanText){line.data + 3, line.bytes - 3};
    line.bytes -= line.bytes && line.data[line.bytes - 1] == '\n';
    line.bytes -= line.bytes && line.data[line.bytes - 1] == '\r';
    return line;
}

static LayerspanText tidy_whole(const Input *input, LayerspanText text) {
    size_t kept = 0;
    for (size_t i = 0; i < text.bytes; i++)
        if (text.data[i] != '\r' || i + 1 == text.bytes || text.data[i + 1] != '\n')
            input->whole_text[kept++] = text.data[i];
    bool keeps_layout = input->translating && !input->raw;
    while (!keeps_layout && kept && input->whole_text[kept - 1] == '\n')
        kept--;
    return (LayerspanText){input->whole_text, kept};
}

static InputResult next_line(Input *input, bool may_wait, LayerspanText *text) {
    LayerspanError error;
    InputResult result = lines_next(&input->lines, may_wait, text, &error);
    if (result == INPUT_FAILED)
        input->failure =
            console_say(error.status, "cannot read %s: %s", input->name, error.message);
    if (result == INPUT_END && input->whole && !input->place.taken) {
        *text = (LayerspanText){"", 0};
        return INPUT_TEXT;
    }
    if (result != INPUT_TEXT || !text->data)
        return result;
    input->line_ended = text->data[text->bytes - 1] == '\n';
    *text = input->whole ? tidy_whole(input, without_ends(*text)) : without_ends(*text);
    return result;
}

static InputResult next_argument(const Input *input, LayerspanText *text) {
    if (input->place.taken == (size_t)input->argument_count)
        return INPUT_END;
    const char *argument = input->arguments[input->place.taken];
    *text = (LayerspanText){argument, strlen(argument)};
    return INPUT_TEXT;
}

static InputResult advance(Input *input, bool may_wait, LayerspanText *text) {
    InputResult result =
        input->arguments ? next_argument(input, text) : next_line(input, may_wait, text);
    if (result != INPUT_TEXT)
        return result;
    uint64_t digest = text->data ? digest_add(input->place.digest, text->data, text->bytes)
                                 : digest_add(input->place.digest, SOURCE_INVALID, 1);
    input->place =
        (InputPlace){input->place.taken + 1, digest_add(digest, "\n", 1), input->lines.offset};
    return result;
}

static bool refuse_bytes(const Input *input, LayerspanText text, const char *found,
                         const char *fault, LayerspanError *error) {
    char subject[48] = "it";
    size_t line = 1;
    for (const char *c = text.data; c < found; c++)
        line += *c == '\n';
    if (input->whole)
        snprintf(subject, sizeof subject, "line %zu", line);
    return console_fill_error(
        error, LAYERSPAN_INVALID,
        "%s %s %s; if the input has another encoding, name it with --encoding", subject, fault,
        source_encoding(input->lines.source));
}

static bool check_returns(LayerspanText text, LayerspanError *error) {
    return !memchr(text.data, '\r', text.bytes) ||
           console_fill_error(error, LAYERSPAN_INVALID,
                              "it holds a carriage return that is not part of a line end; save the "
                              "file with LF or CRLF line ends");
}

static bool check_line(const Input *input, LayerspanText text, LayerspanError *error) {
    if (!text.data)
        return console_fill_error(error, LAYERSPAN_INVALID,
                                  "it is over %zu MiB long, and a text has a limit of %zu MiB",
                                  LINES_MAX_BYTES >> 20, LAYERSPAN_MAX_TEXT_BYTES >> 20);
    const char *found = memchr(text.data, SOURCE_INVALID[0], text.bytes);
    if (found)
        return refuse_bytes(input, text, found, "is not valid", error);
    found = memchr(text.data, '\0', text.bytes);
    if (found)
        return refuse_bytes(input, text, found, "holds a NUL when read as", error);
    /* A lone CR may end a line or be noise inside one; either guess could misalign the output. */
    return input->whole || input->raw || input->jsonl || check_returns(text, error);
}

/* JSON allows a CR between its parts, so only a line that fails is searched for one. */
static bool read_json(Input *input, InputText *text) {
    if (json_text_parse(&text->text, &input->json, &text->error))
        return true;
    if (text->error.status == LAYERSPAN_INVALID && !input->json.value && !input->arguments)
        check_returns(text->text, &text->error);
    return false;
}

static LayerspanText trimmed(LayerspanText text) {
    size_t start = 0, end = 0;
    for (int32_t at = 0; at < (int32_t)text.bytes;) {
        size_t before = at;
        UChar32 character;
        U8_NEXT((const uint8_t *)text.data, at, (int32_t)text.bytes, character);
        if (!u_isUWhiteSpace(character)) {
            start = end ? start : before;
            end = at;
        }
    }
    return (LayerspanText){text.data + start, end - start};
}

InputResult input_next(Input *input, bool may_wait, InputText *text) {
    InputResult result = advance(input, may_wait, &text->text);
    if (result != INPUT_TEXT)
        return result;
    json_text_release(&input->json);
    text->error.status = LAYERSPAN_OK;
    bool usable = (input->arguments || check_line(input, text->text, &text->error)) &&
                  (!input->jsonl || read_json(input, text));
    if (usable && input->trims)
        text->text = trimmed(text->text);
    text->messages = input->json.messages;
    text->message_count = input->json.message_count;
    text->id = json_object_get(input->json.value, "id");
    return result;
}

static void pass_over(Input *input, size_t count) {
    LayerspanText text;
    while (count && !input->failure && advance(input, true, &text) == INPUT_TEXT)
        count--;
}

int input_skip(Input *input, size_t count, size_t ahead, InputPlace *reached) {
    pass_over(input, count);
    InputPlace place = input->place;
    lines_hold(&input->lines);
    pass_over(input, ahead);
    *reached = input->place;
    lines_rewind(&input->lines);
    input->place = place;
    return input->failure;
}

bool input_is_list(const Input *input) {
    return input->arguments ? input->argument_count > 1 : !input->whole;
}

double input_share(const Input *input, InputPlace place) {
    return input->arguments ? (double)place.taken / input->argument_count
                            : source_share(input->lines.source, place.offset);
}

void input_complain(const Input *input, size_t number, const char *message) {
    if (input->arguments)
        console_say(LAYERSPAN_INVALID, "text %zu: %s", number, message);
    else if (input->whole)
        console_say(LAYERSPAN_INVALID, "%s: %s", input->name, message);
    else
        console_say(LAYERSPAN_INVALID, "%s, line %zu: %s", input->name, number, message);
}
