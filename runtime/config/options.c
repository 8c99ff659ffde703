#include "runtime/config/options.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/config/device_list.h"

void options_clear(Options *options) {
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        free(options->texts[id]);
    *options = (Options){0};
}

static bool parse_choice(const char *choices, const char *text, double *index, Error *error) {
    *index = 0;
    for (const char *choice = choices; *choice; ++*index) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncasecmp(choice, text, length) == 0)
            return true;
        choice += length + (choice[length] == '|');
    }
    return error_set(error, STATUS_INVALID, "\"%s\" is not one of %s", text, choices);
}

static bool parse_number(const OptionSpec *spec, const char *text, double *number, Error *error) {
    char *end;
    bool whole = spec->kind == VALUE_WHOLE;
    *number = strtod(text, &end);
    if (end != text && !*end && *number >= spec->least && *number <= spec->most &&
        (!whole || *number == floor(*number)))
        return true;
    return error_set(error, STATUS_INVALID, "\"%s\" is not a %snumber from %.16g to %.16g", text,
                     whole ? "whole " : "", spec->least, spec->most);
}

static bool parse_value(const OptionSpec *spec, const char *text, double *number, Error *error) {
    DeviceList devices;
    switch (spec->kind) {
    case VALUE_FLAG:
        return parse_choice("false|true", text, number, error);
    case VALUE_CHOICE:
        return parse_choice(spec->value_name, text, number, error);
    case VALUE_WHOLE:
    case VALUE_REAL:
        return parse_number(spec, text, number, error);
    case VALUE_DEVICES:
        return device_list_parse(text, &devices, error);
    case VALUE_TEXT:
        break;
    }
    return *text || error_set(error, STATUS_INVALID, "the value is empty");
}

bool options_set(Options *options, OptionId id, const char *text, Error *error) {
    double number = 0;
    if (!parse_value(&option_table[id], text, &number, error))
        return false;
    char *copy = memory_printf(error, "%s", text);
    if (!copy)
        return false;
    free(options->texts[id]);
    options->texts[id] = copy;
    options->numbers[id] = number;
    return true;
}
