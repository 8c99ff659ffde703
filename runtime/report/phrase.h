/* A short text that is passed by value, and the wording of quantities. */
#pragma once

#include "runtime/report/view.h"

typedef struct {
    char text[LAYER_NAME_BYTES + 128];
} Phrase;

Phrase phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));

Phrase phrase_of_rate(double tokens_per_second);
Phrase phrase_of_duration(double seconds);
Phrase phrase_of_tokens(const int counts[static SIDES]);
