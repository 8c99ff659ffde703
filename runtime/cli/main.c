#include <stdio.h>
#include <string.h>

#include "runtime/cli/arguments.h"
#include "runtime/cli/console.h"
#include "runtime/cli/launch.h"

static const Command commands[] = {
    {"plan", false, "Show where layers would run and how much memory they take", command_plan},
    {"translate", true, "Translate each line from one language to another", command_translate},
    {"generate", true, "Continue or summarise each line", command_generate},
    {"tokenize", true, "Show each line's token ids", command_tokenize},
    {"serve", false, "Answer requests over HTTP, with a web page", command_serve},
    {"bench", true, "Measure speed and memory, on each line or on random tokens", command_bench},
    {"finetune", false, "Train a model, or LoRA adapters for it, on your data", command_finetune},
    {"doctor", false, "Check each device, kernel and link", command_doctor},
    {0},
};

static void print_overview(FILE *stream) {
    fputs("Usage: layerspan COMMAND [OPTION]...\n\n", stream);
    for (const Command *command = commands; command->name; command++)
        fprintf(stream, "  %-10s %s\n", command->name, command->summary);
    fputs("\n`layerspan COMMAND --help` lists a command's options.\n", stream);
}

static int run(const Command *command, int count, char **arguments) {
    LayerspanError error;
    Invocation invocation = {layerspan_options_create(&error)};
    if (!invocation.options)
        return console_error(&error);
    int status = arguments_parse(command, count, arguments, &invocation);
    if (status == ARGUMENTS_WANT_HELP) {
        arguments_print_help(command);
        status = console_flush();
    } else if (!status) {
        status = launch_run(command, &invocation);
    }
    layerspan_options_destroy(invocation.options);
    return status;
}

static int dispatch(int count, char **arguments) {
    if (count < 2) {
        print_overview(stderr);
        return LAYERSPAN_INVALID;
    }
    const char *name = arguments[1];
    for (const Command *command = commands; command->name; command++)
        if (strcmp(name, command->name) == 0)
            return run(command, count - 1, arguments + 1);
    if (strcmp(name, "--version") == 0)
        printf("layerspan %s\n", layerspan_version());
    else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_overview(stdout);
    else
        return console_say(LAYERSPAN_INVALID,
                           "unknown command \"%s\"; `layerspan --help` lists the commands", name);
    return console_flush();
}

int main(int count, char **arguments) {
    int status = console_begin();
    status = status ? status : launch_begin(arguments);
    return status ? status : launch_end(dispatch(count, arguments));
}
