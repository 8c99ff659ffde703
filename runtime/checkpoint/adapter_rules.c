#include "runtime/checkpoint/adapter_rules.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <unicode/uregex.h>
#include <unicode/ustring.h>

#include "base/memory.h"
#include "runtime/checkpoint/contents.h"

enum {
    MAX_MODULES = 4096, /* and as many names or patterns under a key */
    MAX_PATTERN_BYTES = 4096,
    MATCH_STEPS = 10,     /* for one name, in ICU's units of about a millisecond */
    MATCHING_SECONDS = 5, /* of processor time, for all patterns and names together */
    DEFAULT_RANK_AND_ALPHA = 8,
};

typedef struct {
    const json_t *config;
    const AdaptedModule *modules;
    size_t count;
    double deadline_seconds;
    Error *error;
} Rules;

static double processor_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool has_time(const Rules *rules) {
    return processor_seconds() < rules->deadline_seconds ||
           error_set(rules->error, STATUS_INVALID,
                     "the patterns of adapter_config.json take over %d s to match",
                     MATCHING_SECONDS);
}

/* Gives `value` to each module that has none in `values` and whose whole name matches. */
static bool match_pattern(const Rules *rules, const char *pattern, const json_t *value,
                          const json_t **values) {
    if (strlen(pattern) > MAX_PATTERN_BYTES)
        return error_set(rules->error, STATUS_INVALID, "the pattern \"%.200s\" is over %d bytes",
                         pattern, MAX_PATTERN_BYTES);
    UChar wide_pattern[MAX_PATTERN_BYTES + 1], name[MAX_NAME_BYTES + 1];
    UErrorCode status = U_ZERO_ERROR;
    errno = 0;
    u_strFromUTF8(wide_pattern, COUNT_OF(wide_pattern), NULL, pattern, -1, &status);
    URegularExpression *regex = uregex_open(wide_pattern, -1, 0, NULL, &status);
    uregex_setTimeLimit(regex, MATCH_STEPS, &status);
    for (size_t i = 0; U_SUCCESS(status) && i < rules->count; i++) {
        if (i % 64 == 63 && !has_time(rules))
            break;
        if (values[i])
            continue;
        u_strFromUTF8(name, COUNT_OF(name), NULL, rules->modules[i].name, -1, &status);
        uregex_setText(regex, name, -1, &status);
        values[i] = uregex_matches(regex, 0, &status) ? value : NULL;
    }
    uregex_close(regex);
    /* ICU calls a stack that it cannot allocate an overflow. */
    if (status == U_MEMORY_ALLOCATION_ERROR || (U_FAILURE(status) && errno == ENOMEM))
        return memory_exhausted(rules->error);
    return U_SUCCESS(status) ? has_time(rules)
                             : error_set(rules->error, STATUS_INVALID,
                                         "the pattern \"%.200s\" cannot be used: %s", pattern,
                                         u_errorName(status));
}

static bool ends_with_module(const char *name, const char *ending) {
    size_t length = strlen(name), tail = strnlen(ending, length + 1);
    return tail <= length && strcmp(name + length - tail, ending) == 0 &&
           (tail == length || name[length - tail - 1] == '.');
}

static bool check_size(const Rules *rules, const char *key, size_t size) {
    return size <= MAX_MODULES ||
           error_set(rules->error, STATUS_INVALID, "%zu %s, where the limit is %d", size, key,
                     MAX_MODULES);
}

/* The key has a pattern for whole names, or a list of their endings. */
static bool match_names(const Rules *rules, const char *key, const json_t **matched) {
    const json_t *names = json_object_get(rules->config, key);
    if (json_is_string(names))
        return match_pattern(rules, json_string_value(names), names, matched);
    if (!check_size(rules, key, json_array_size(names)))
        return false;
    for (size_t n = 0; n < json_array_size(names); n++) {
        const char *ending = json_string_value(json_array_get(names, n));
        for (size_t i = 0; ending && i < rules->count; i++)
            if (ends_with_module(rules->modules[i].name, ending))
                matched[i] = names;
    }
    return true;
}

/* The first pattern that matches an ending of a module's name gives its value. */
static bool match_endings(const Rules *rules, const char *key, const json_t **values) {
    json_t *patterns = json_object_get(rules->config, key), *value;
    if (!check_size(rules, key, json_object_size(patterns)))
        return false;
    const char *ending;
    json_object_foreach (patterns, ending, value) {
        AUTO_FREE char *pattern = memory_printf(rules->error, "(.*\\.)?(%s)", ending);
        if (!pattern || !match_pattern(rules, pattern, value, values))
            return false;
    }
    return true;
}

/* NaN if it is no number. */
static double stated(const Rules *rules, const json_t *own, const char *key) {
    const json_t *value = own ?: json_object_get(rules->config, key);
    return !value ? DEFAULT_RANK_AND_ALPHA : json_is_number(value) ? json_number_value(value) : NAN;
}

bool adapter_rules_apply(const json_t *config, AdaptedModule *modules, size_t count, Error *error) {
    Rules rules = {config, modules, count, processor_seconds() + MATCHING_SECONDS, error};
    AUTO_FREE const json_t **targets = memory_alloc(4 * count, sizeof(json_t *), error);
    if (!targets || !check_size(&rules, "modules", count))
        return false;
    const json_t **excluded = targets + count, **ranks = excluded + count, **alphas = ranks + count;
    if (!match_names(&rules, "target_modules", targets) ||
        !match_names(&rules, "exclude_modules", excluded) ||
        !match_endings(&rules, "rank_pattern", ranks) ||
        !match_endings(&rules, "alpha_pattern", alphas))
        return false;
    const json_t *named = json_object_get(config, "target_modules");
    /* PEFT chooses the targets in these cases, and the tensors show what it chose. */
    bool any = json_is_string(named) ? strcmp(json_string_value(named), "all-linear") == 0
                                     : !json_is_array(named);
    bool stabilized = json_is_true(json_object_get(config, "use_rslora"));
    for (size_t i = 0; i < count; i++) {
        AdaptedModule *module = &modules[i];
        double rank = stated(&rules, ranks[i], "r"),
               alpha = stated(&rules, alphas[i], "lora_alpha");
        if ((!any && !targets[i]) || excluded[i])
            return error_set(error, STATUS_INVALID,
                             "%s is adapted, but is no target in adapter_config.json",
                             module->name);
        if (rank != (double)module->down->shape[0])
            return error_set(error, STATUS_INVALID,
                             "%s has the rank %" PRId64 ", but adapter_config.json says %g",
                             module->name, module->down->shape[0], rank);
        module->scale = (float)(alpha / (stabilized ? sqrt(rank) : rank));
        if (!isfinite(module->scale))
            return error_set(error, STATUS_INVALID, "the lora_alpha of %s must be a number",
                             module->name);
    }
    return true;
}
