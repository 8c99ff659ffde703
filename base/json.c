#include "base/json.h"

#include <string.h>

#include "base/files.h"
#include "base/json_safe.h"
#include "base/memory.h"

/* jansson's values take up to 100 times the size of their text. */
#define MOST_FILE_BYTES (16 * MIB)

json_t *json_parse(const char *text, size_t size_bytes, size_t flags, Error *error) {
    json_error_t problem;
    bool exhausted;
    json_t *root = json_safe_load(text, size_bytes, flags, &problem, &exhausted);
    if (exhausted)
        memory_exhausted(error);
    else if (!root)
        error_format(error, STATUS_INVALID, "line %d: not valid JSON: %s", problem.line,
                     problem.text);
    return root;
}

char *json_write_text(const json_t *value, size_t flags, Error *error) {
    return memory_checked(json_safe_dump(value, flags), error);
}

json_t *json_read_object_as(const char *path, size_t flags, Error *error) {
    size_t size;
    AUTO_FREE char *text = files_read(path, MOST_FILE_BYTES, &size, error);
    if (!text)
        return NULL;
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_t *root = json_parse(text + mark, size - mark, JSON_ALLOW_NUL | flags, error);
    if (json_is_object(root))
        return root;
    if (root)
        error_format(error, STATUS_INVALID, "%s must hold a JSON object", path);
    else
        error_format_context(error, "%s", path);
    json_decref(root);
    return NULL;
}

json_t *json_read_object(const char *path, Error *error) {
    return json_read_object_as(path, 0, error);
}
