#include "runtime/hub/settings.h"

#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"

enum { DEFAULT_TIMEOUT_S = 10, MAX_TIMEOUT_S = 3600, TOKEN_BYTES = 4096 };

static const char *variable(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && value[0] ? value : otherwise;
}

static bool is_true(const char *value) {
    return strcmp(value, "1") == 0 || strcasecmp(value, "on") == 0 ||
           strcasecmp(value, "yes") == 0 || strcasecmp(value, "true") == 0;
}

static long timeout_s(const char *name) {
    long seconds = strtol(variable(name, ""), NULL, 10);
    return seconds <= 0 ? DEFAULT_TIMEOUT_S : seconds < MAX_TIMEOUT_S ? seconds : MAX_TIMEOUT_S;
}

static char *expand_home(const char *path, const char *suffix, Error *error) {
    if (path[0] != '~' || (path[1] != '/' && path[1] != '\0'))
        return memory_printf(error, "%s%s", path, suffix);
    const char *home = variable("HOME", NULL);
    if (home)
        return memory_printf(error, "%s%s%s", home, path + 1, suffix);
    error_format(error, STATUS_INVALID, "set HOME or HF_HOME to say where models are cached");
    return NULL;
}

static char *hub_home(Error *error) {
    const char *home = variable("HF_HOME", NULL);
    return home ? expand_home(home, "", error)
                : expand_home(variable("XDG_CACHE_HOME", "~/.cache"), "/huggingface", error);
}

static char *chosen_or_in_home(const char *chosen, const char *name, Error *error) {
    if (chosen)
        return expand_home(chosen, "", error);
    AUTO_FREE char *home = hub_home(error);
    return home ? memory_printf(error, "%s/%s", home, name) : NULL;
}

/* A file that is missing, or is another user's in a shared home, is no token. */
static bool read_token_file(char word[TOKEN_BYTES], Error *error) {
    AUTO_FREE char *path = chosen_or_in_home(variable("HF_TOKEN_PATH", NULL), "token", error);
    FILE *file = path ? fopen(path, "re") : NULL;
    bool ok = file && (fscanf(file, "%4095s", word) == 1 || !ferror(file));
    if (path && !ok)
        files_failed("read", path, error);
    if (file)
        fclose(file);
    return ok || error->status == STATUS_INVALID;
}

/* Only the first word counts, so a token cannot add lines to a request. */
static bool read_token(char **token, Error *error) {
    char word[TOKEN_BYTES] = "";
    const char *given = variable("HF_TOKEN", variable("HUGGING_FACE_HUB_TOKEN", NULL));
    if (given)
        sscanf(given, "%4095s", word);
    else if (!read_token_file(word, error))
        return false;
    return !word[0] || (*token = memory_printf(error, "%s", word));
}

/* Without a scheme, libcurl would send the token in the clear. */
static bool read_endpoint(HubSettings *settings, Error *error) {
    const char *given = variable("HF_ENDPOINT", "https://huggingface.co");
    int length = (int)strlen(given);
    while (length > 0 && given[length - 1] == '/')
        length--;
    settings->endpoint =
        memory_printf(error, "%s%.*s", strstr(given, "://") ? "" : "https://", length, given);
    const char *at = settings->endpoint ? strrchr(settings->endpoint, '@') : NULL;
    settings->shown_endpoint = at ? at + 1 : settings->endpoint;
    return settings->endpoint;
}

bool hub_settings_read(HubSettings *settings, Error *error) {
    *settings = (HubSettings){
        .offline = is_true(variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE", ""))),
        .symlinks = !is_true(variable("HF_HUB_DISABLE_SYMLINKS", "")),
        .lookup_timeout_s = timeout_s("HF_HUB_ETAG_TIMEOUT"),
        .stall_timeout_s = timeout_s("HF_HUB_DOWNLOAD_TIMEOUT"),
    };
    const char *cache = variable("HF_HUB_CACHE", variable("HUGGINGFACE_HUB_CACHE", NULL));
    return read_endpoint(settings, error) &&
           (settings->cache_folder = chosen_or_in_home(cache, "hub", error)) &&
           (settings->offline || is_true(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN", "")) ||
            read_token(&settings->token, error));
}

void hub_settings_free(HubSettings *settings) {
    free(settings->endpoint);
    free(settings->cache_folder);
    free(settings->token);
}
