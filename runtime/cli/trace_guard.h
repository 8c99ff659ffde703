/* Keeps --trace from overwriting a file that the run uses. */
#pragma once

#include "runtime/cli/file_facts.h"
#include "runtime/include/layerspan.h"

/* Both return an exit status. `use` is what the refusal calls the file. */
int trace_guard_file(const LayerspanOptions *options, const FileFacts *file, const char *use);
int trace_guard_option(const LayerspanOptions *options, const char *option, const char *use);
