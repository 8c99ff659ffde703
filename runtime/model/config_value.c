#include "runtime/model/config_value.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

bool config_value_refuse(const json_t *value, Error *error, const char *rule_format, ...) {
    char rule[160];
    va_list arguments;
    va_start(arguments, rule_format);
    vsnprintf(rule, sizeof rule, rule_format, arguments);
    va_end(arguments);
    AUTO_FREE char *text = json_write_text(
        value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15), error);
    return text && error_set(error, STATUS_INVALID, "%s, not %.80s", rule, text);
}
