/* Finds and reads a tokenizer's files. */
#include "base/files.h"
#include "runtime/tokenizer/internal.h"

#define MOST_FILE_BYTES (256 * MIB)

bool sources_parse(Sources *sources, const char *file, FileParser *parse, Tokenizer *tokenizer,
                   bool *found, Error *error) {
    AUTO_FREE char *path = NULL;
    if (!repository_find(sources->repository, file, &path, error))
        return false;
    if (found)
        *found = path != NULL;
    if (!path)
        return found ||
               error_set(error, STATUS_INVALID, "%s has no %s, which %s needs%s",
                         repository_name(sources->repository), file, tokenizer->class->name,
                         !tokenizer->class->pipeline->model_type ||
                                 strcmp(file, "tokenizer.json") == 0
                             ? ""
                             : " when there is no tokenizer.json");
    size_t bytes;
    AUTO_FREE char *text = files_read(path, MOST_FILE_BYTES, &bytes, error);
    if (!text)
        return false;
    Span contents = {text, bytes}, mark = span_of("\uFEFF");
    contents = span_slice(contents, span_starts_with(contents, mark) ? mark.bytes : 0, bytes);
    return parse(tokenizer, sources, contents, error) || error_wrap(error, "%s", path);
}

json_t *sources_read_object(const Sources *sources, const char *file, Error *error) {
    AUTO_FREE char *path = NULL;
    if (!repository_find(sources->repository, file, &path, error))
        return NULL;
    /* Transformers writes 10^30 for a model_max_length that is unset. */
    return path ? json_read_object_as(path, JSON_DECODE_INT_AS_REAL, error)
                : memory_checked(json_object(), error);
}
