/* The command line, read through the library's option table. */
#pragma once

#include "runtime/cli/command.h"

enum { ARGUMENTS_WANT_HELP = -1 };

/* `arguments` starts at the command's name. Returns an exit status or ARGUMENTS_WANT_HELP. */
int arguments_parse(const Command *command, int count, char **arguments, Invocation *invocation);

void arguments_print_help(const Command *command);
