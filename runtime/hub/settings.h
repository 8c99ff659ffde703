/* The environment variables of huggingface_hub, with its meanings. Empty counts as unset. */
#pragma once

#include "base/error.h"

typedef struct {
    char *endpoint;             /* without a final slash */
    const char *shown_endpoint; /* its end, after any name and password */
    char *cache_folder;
    char *token; /* may be NULL; not read when offline */
    bool offline;
    bool symlinks;
    long lookup_timeout_s; /* for a request without a body */
    long stall_timeout_s;  /* for a download that receives nothing */
} HubSettings;

/* Needs hub_settings_free() even on failure. */
bool hub_settings_read(HubSettings *settings, Error *error);
void hub_settings_free(HubSettings *settings);
