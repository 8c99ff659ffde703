/* What deployments and cost tables share: a libconfig file, and errors that point into it. */
#pragma once

#include <libconfig.h>

#include "runtime/config/config_text.h"
#include "runtime/config/options.h"

typedef struct {
    ConfigText text;
    config_t config;
    Options *options; /* that a deployment is read into */
    Error *error;
} Reader;

/* reader_close is due even if this fails. */
bool reader_open(Reader *reader, const char *path, Error *error);
void reader_close(Reader *reader);

/* Refuses a member that has none of the keys, and names the nearest. */
bool reader_check_keys(const Reader *reader, const config_setting_t *group, const char *const *keys,
                       int key_count);

/* These return false. The first puts the setting's place and key before the reader's error. */
bool reader_fail_at(const Reader *reader, const config_setting_t *setting, const char *key);
bool reader_wrong_type(const Reader *reader, const config_setting_t *setting, const char *key,
                       const char *wanted);
bool reader_unknown_key(const Reader *reader, const config_setting_t *setting, const char *key,
                        const char *nearest);
