#include "runtime/report/phrase.h"

#include <stdarg.h>
#include <stdio.h>

Phrase phrase(const char *format, ...) {
    Phrase result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

Phrase phrase_of_rate(double tokens_per_second) {
    return phrase("%.*f tokens/s", tokens_per_second < 10, tokens_per_second);
}

Phrase phrase_of_duration(double seconds) {
    return seconds < 1 ? phrase("%.*f ms", seconds < 0.01, 1e3 * seconds)
                       : phrase("%.1f s", seconds);
}

Phrase phrase_of_tokens(const int counts[static SIDES]) {
    return counts[SIDE_SOURCE]
               ? phrase("%d tokens in and %d out", counts[SIDE_SOURCE], counts[SIDE_TARGET])
               : phrase("%d tokens", counts[SIDE_TARGET]);
}
