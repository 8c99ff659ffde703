#pragma once

#include "base/json.h"

/* "RULE, not VALUE", with the value as the file has it; false. */
bool config_value_refuse(const json_t *value, Error *error, const char *rule_format, ...)
    __attribute__((format(printf, 3, 4)));
