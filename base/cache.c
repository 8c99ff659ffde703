#include "base/cache.h"

#include <ctype.h>
#include <time.h>

#include "base/files.h"
#include "base/memory.h"

char *cache_path(const char *name) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && cache[0];
    AUTO_FREE char *plain = memory_printf(&(Error){0}, "%s", name);
    if (!plain || (!has_cache && !(home && home[0])))
        return NULL;
    for (char *letter = plain; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) || *letter == '-' ? *letter : '_';
    return memory_printf(&(Error){0}, "%s%s/layerspan/%s.json", has_cache ? cache : home,
                         has_cache ? "" : "/.cache", plain);
}

json_t *cache_recall(const char *path, int longest_lifetime_s) {
    json_t *entry = path ? json_read_object(path, &(Error){0}) : NULL;
    json_int_t expires = json_integer_value(json_object_get(entry, "expires")), now = time(NULL);
    if (expires > now && expires <= now + longest_lifetime_s)
        return entry;
    json_decref(entry);
    return NULL;
}

void cache_remember(const char *path, json_t *entry, int lifetime_s) {
    if (json_object_set_new(entry, "expires", json_integer(time(NULL) + lifetime_s)) != 0)
        return;
    AUTO_FREE char *text = json_write_text(entry, JSON_INDENT(2), &(Error){0});
    files_try_to_write(path, text);
}
