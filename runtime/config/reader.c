#include "runtime/config/reader.h"

#include <string.h>
#include <sys/param.h>

#include "base/c_locale.h"
#include "base/suggest.h"

enum { QUOTED_BYTES = 100 };

/* Quotes the line, and names what an editor may have put there unseen. */
static bool syntax_error(const Reader *reader) {
    ConfigPlace place = config_text_locate(&reader->text, config_error_line(&reader->config));
    const char *line = place.source;
    for (int i = 1; i < place.line && strchr(line, '\n'); i++)
        line = strchr(line, '\n') + 1;
    size_t length = strcspn(line, "\n");
    if (!*line)
        return error_set(reader->error, STATUS_INVALID,
                         "%s ends in the middle of a setting, or with a bracket open", place.path);
    const char *hint = memmem(line, length, "\u00a0", 2)   ? "; it holds a no-break space"
                       : memmem(line, length, "\u201d", 3) ? "; it holds curly quotes"
                                                           : "";
    /* Messages end up in logs. */
    const char *secret = strcasestr(line, "key");
    size_t shown = MIN(secret ? MIN((size_t)(secret - line) + 3, length) : length, QUOTED_BYTES);
    while (shown && (line[shown] & 0xC0) == 0x80) /* not in the middle of a character */
        shown--;
    return error_set(reader->error, STATUS_INVALID, "%s:%d: %s in `%.*s%s`%s", place.path,
                     place.line, config_error_text(&reader->config), (int)shown, line,
                     shown < length ? "..." : "", hint);
}

bool reader_open(Reader *reader, const char *path, Error *error) {
    USE_C_LOCALE;
    reader->error = error;
    config_init(&reader->config);
    return config_text_read(path, &reader->text, error) &&
           (config_read_string(&reader->config, reader->text.text) || syntax_error(reader));
}

void reader_close(Reader *reader) {
    config_destroy(&reader->config);
    config_text_release(&reader->text);
}

bool reader_fail_at(const Reader *reader, const config_setting_t *setting, const char *key) {
    ConfigPlace place = config_text_locate(&reader->text, config_setting_source_line(setting));
    return error_wrap(reader->error, "%s:%d: %s", place.path, place.line, key);
}

bool reader_wrong_type(const Reader *reader, const config_setting_t *setting, const char *key,
                       const char *wanted) {
    error_format(reader->error, STATUS_INVALID, "must be %s", wanted);
    return reader_fail_at(reader, setting, key);
}

bool reader_unknown_key(const Reader *reader, const config_setting_t *setting, const char *key,
                        const char *nearest) {
    error_format(reader->error, STATUS_INVALID, "unknown key; did you mean \"%s\"?", nearest);
    return reader_fail_at(reader, setting, key);
}

bool reader_check_keys(const Reader *reader, const config_setting_t *group, const char *const *keys,
                       int key_count) {
    for (int i = 0; i < config_setting_length(group); i++) {
        const config_setting_t *member = config_setting_get_elem(group, i);
        Suggestion suggestion = {config_setting_name(member)};
        bool known = false;
        for (int key = 0; key < key_count; key++) {
            known |= strcmp(suggestion.typed, keys[key]) == 0;
            suggest_offer(&suggestion, keys[key]);
        }
        if (!known)
            return reader_unknown_key(reader, member, suggestion.typed, suggestion.nearest);
    }
    return true;
}
