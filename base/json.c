#include "base/json.h"

json_t *json_read_object(const char *path, Error *error) {
    json_error_t problem;
    json_t *root = json_load_file(path, JSON_ALLOW_NUL, &problem);
    if (json_is_object(root))
        return root;
    if (root)
        error_format(error, STATUS_INVALID, "%s must hold a JSON object", path);
    else if (json_error_code(&problem) == json_error_cannot_open_file)
        error_format(error, STATUS_INVALID, "%s", problem.text);
    else
        error_format(error, STATUS_INVALID, "%s:%d: not valid JSON: %s", path, problem.line,
                     problem.text);
    json_decref(root);
    return NULL;
}
