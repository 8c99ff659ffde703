#include "runtime/cli/original_flags.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "runtime/cli/arguments.h"
#include "runtime/cli/console.h"
#include "runtime/cli/launch.h"

static const OriginalFlag help_flag = {"-h", "--help", .help = "show this text"};

typedef struct {
    const OriginalFlag *flag, *rival; /* a rival fits as well */
    const char *value;                /* attached to the argument, or NULL */
    bool exact;
} Match;

static void try_flag(const OriginalFlag *flag, const char *argument, Match *match) {
    const char *name = argument[1] == '-' ? flag->long_name : flag->short_name;
    size_t length = strcspn(argument, "=");
    bool begins = strncmp(argument, name, length) == 0;
    bool glued = flag->value_name && !name[2] && argument[1] == name[1];
    if (match->exact || (!begins && !glued))
        return;
    bool exact = begins && !name[length];
    const char *value = !begins ? argument + 2 : argument[length] ? argument + length + 1 : NULL;
    *match = (Match){flag, exact ? NULL : match->flag, value, exact};
}

static Match find_flag(const OriginalFlag *flags, const char *argument) {
    Match match = {0};
    try_flag(&help_flag, argument, &match);
    for (const OriginalFlag *flag = flags; flag->long_name; flag++)
        try_flag(flag, argument, &match);
    return match;
}

/* Reads the option at *index, and its value. */
static int read_flag(const Command *command, const OriginalFlag *flags, int count, char **arguments,
                     int *index, Invocation *invocation) {
    const char *argument = arguments[*index];
    if (argument[0] != '-' || !argument[strspn(argument, "-")])
        return console_say(LAYERSPAN_INVALID, "\"%s\" is not an option; --help lists them",
                           argument);
    Match match = find_flag(flags, argument);
    if (match.rival && argument[1] == '-')
        return console_say(LAYERSPAN_INVALID, "%s could be %s or %s", argument,
                           match.rival->long_name, match.flag->long_name);
    if (!match.flag || match.rival)
        return arguments_read_option(command, count, arguments, index, invocation);
    const OriginalFlag *flag = match.flag;
    if (flag == &help_flag)
        return ARGUMENTS_WANT_HELP;
    if (!match.value && flag->value_name && *index + 1 == count)
        return console_say(LAYERSPAN_INVALID, "%s needs a value", flag->long_name);
    const char *value = match.value ? match.value : flag->value_name ? arguments[++*index] : "true";
    LayerspanError error;
    if (flag->option && !layerspan_options_set(invocation->options, flag->option, value, &error))
        return console_say(error.status, "%s: %s", flag->long_name, error.message);
    return 0;
}

static int set_fallbacks(const OriginalFlag *flags, LayerspanOptions *options) {
    LayerspanError error;
    for (const OriginalFlag *flag = flags; flag->long_name; flag++)
        if (flag->option && flag->fallback && !layerspan_options_get(options, flag->option) &&
            !layerspan_options_set(options, flag->option, flag->fallback, &error))
            return console_error(&error);
    return 0;
}

static void print_flag(const OriginalFlag *flag) {
    char usage[64];
    snprintf(usage, sizeof usage, "%s, %s %s", flag->short_name, flag->long_name,
             flag->value_name ? flag->value_name : "");
    printf("  %-38s %s%s%s\n", usage, flag->help, flag->fallback ? "; default: " : "",
           flag->fallback ? flag->fallback : "");
}

static int print_help(const Command *command, const OriginalFlag *flags) {
    printf("Usage: %s [OPTION]...\n%s.\n\n", program_invocation_short_name, command->summary);
    print_flag(&help_flag);
    for (const OriginalFlag *flag = flags; flag->long_name; flag++)
        print_flag(flag);
    printf("\nIt also takes the options that `layerspan %s --help` lists.\n", command->name);
    return console_flush();
}

int original_flags_main(const Command *command, const OriginalFlag *flags, int count,
                        char **arguments) {
    int status = console_begin();
    status = status ? status : launch_begin(arguments);
    if (status)
        return status;
    LayerspanError error;
    Invocation invocation = {layerspan_options_create(&error)};
    status = invocation.options ? 0 : console_error(&error);
    for (int i = 1; i < count && !status; i++)
        status = read_flag(command, flags, count, arguments, &i, &invocation);
    status = status ? status : arguments_read_config(&invocation);
    status = status ? status : set_fallbacks(flags, invocation.options);
    status = status ? status : launch_run(command, &invocation);
    layerspan_options_destroy(invocation.options);
    return launch_end(status == ARGUMENTS_WANT_HELP ? print_help(command, flags) : status);
}
