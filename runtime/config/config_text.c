#include "runtime/config/config_text.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/files.h"
#include "base/memory.h"

#define DIGITS "0123456789"
#define WORD_BYTES DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_*.+-"
#define SYNTAX_ERROR "?"

enum { MOST_BYTES = 1 << 20, MOST_DEPTH = 10, MOST_GROUP_KEYS = 256 };

/* Lines of the prepared text that follow each other in one file. */
struct ConfigPiece {
    ConfigPlace start;
    int first_line;
    bool owns_strings;
};

typedef struct {
    ConfigText *result;
    Error *error;
    size_t bytes, capacity, piece_capacity, bytes_read;
    int line, depth, include_depth;
    char last_token; /* its first byte */
    struct {
        bool is_list;
        int keys;
    } brackets[MOST_DEPTH + 1];
} Scan;

static bool put(Scan *scan, const char *text, size_t bytes) {
    if (!memory_reserve(&scan->result->text, &scan->capacity, scan->bytes + bytes + 1, 1,
                        scan->error))
        return false;
    for (size_t i = 0; i < bytes; i++)
        scan->line += text[i] == '\n';
    *(char *)mempcpy(scan->result->text + scan->bytes, text, bytes) = '\0';
    scan->bytes += bytes;
    return true;
}

static bool start_piece(Scan *scan, ConfigPlace start, bool owns_strings) {
    ConfigText *result = scan->result;
    if (!memory_reserve(&result->pieces, &scan->piece_capacity, result->piece_count + 1,
                        sizeof *result->pieces, scan->error))
        return false;
    result->pieces[result->piece_count++] = (ConfigPiece){start, scan->line, owns_strings};
    return true;
}

static bool fail_here(const Scan *scan) {
    ConfigPlace place = config_text_locate(scan->result, scan->line);
    return error_wrap(scan->error, "%s:%d", place.path, place.line);
}

/* The first file may be a pipe. */
static char *read_stream(const char *path, size_t *bytes, Error *error) {
    char *source = memory_alloc(MOST_BYTES + 2, 1, error);
    FILE *file = source ? fopen(path, "re") : NULL;
    *bytes = file ? fread(source, 1, MOST_BYTES + 1, file) : 0;
    if (source && (!file || ferror(file))) {
        files_failed("read", path, error);
        free(source);
        source = NULL;
    }
    if (file)
        fclose(file);
    return source;
}

/* Drops a byte order mark, and ends all lines with LF. */
static void tidy(char *source) {
    const char *from = source + (strncmp(source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (; *from; from++)
        if (*from != '\r' || from[1] != '\n')
            *source++ = (char)(*from == '\r' ? '\n' : *from);
    *source = '\0';
}

static char *read_source(Scan *scan, const char *path) {
    size_t bytes;
    char *source = scan->include_depth ? files_read(path, MOST_BYTES, &bytes, scan->error)
                                       : read_stream(path, &bytes, scan->error);
    if (!source)
        return NULL;
    scan->bytes_read += bytes;
    if (scan->bytes_read > MOST_BYTES) {
        error_format(scan->error, STATUS_INVALID,
                     "%s: a config file and those that it includes have a limit of 1 MiB", path);
    } else if (strlen(source) != bytes) {
        error_format(scan->error, STATUS_INVALID, "%s holds NUL bytes; save it as UTF-8", path);
    } else {
        tidy(source);
        return source;
    }
    free(source);
    return NULL;
}

/* The closing quote of the string that opens here, or NULL. */
static const char *find_string_end(const char *at) {
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return *at ? at : NULL;
}

static bool add_file(Scan *scan, char *path);

/* `name` and `end` are the quotes. */
static bool include(Scan *scan, const char *name, const char *end) {
    if (scan->include_depth == MOST_DEPTH) {
        error_format(scan->error, STATUS_INVALID, "files include each other more than %d deep",
                     MOST_DEPTH);
        return fail_here(scan);
    }
    char *path = memory_alloc(end - name, 1, scan->error);
    for (char *to = path; path && ++name < end;)
        *to++ = *(name += *name == '\\');
    ConfigPlace here = config_text_locate(scan->result, scan->line);
    scan->include_depth++;
    bool ok = path && add_file(scan, path) && start_piece(scan, here, false);
    scan->include_depth--;
    return ok;
}

static bool add_mark(Scan *scan, char mark) {
    bool opens = strchr("{([", mark);
    if (opens && scan->depth == MOST_DEPTH) {
        error_format(scan->error, STATUS_INVALID, "brackets are more than %d deep", MOST_DEPTH);
        return fail_here(scan);
    }
    if (opens) {
        scan->brackets[++scan->depth].is_list = mark != '{';
        scan->brackets[scan->depth].keys = 0;
    }
    scan->depth -= scan->depth && strchr("})]", mark);
    if (strchr("=:", mark) && ++scan->brackets[scan->depth].keys > MOST_GROUP_KEYS) {
        error_format(scan->error, STATUS_INVALID, "a group has more than %d keys", MOST_GROUP_KEYS);
        return fail_here(scan);
    }
    return put(scan, strchr("@/", mark) ? SYNTAX_ERROR : &mark, 1);
}

/* With an L after it, an integer has 64 bits and is never octal. */
static bool add_word(Scan *scan, const char *word, size_t bytes) {
    bool hex = strncasecmp(word, "0x", 2) == 0;
    size_t prefix = hex ? 2 : *word == '-' || *word == '+';
    size_t digits = strspn(word + prefix, hex ? DIGITS "abcdefABCDEF" : DIGITS);
    return put(scan, word, bytes) && put(scan, "L", digits && prefix + digits == bytes);
}

static bool add_string(Scan *scan, const char *start, const char *end) {
    bool in_place = scan->last_token == ',' ? scan->brackets[scan->depth].is_list
                                            : strchr("=:([\"", scan->last_token) != NULL;
    return in_place ? put(scan, start, end - start) : put(scan, SYNTAX_ERROR, 1);
}

/* These move *at past what they add. */
static bool give_up(Scan *scan, const char **at) {
    *at += strlen(*at);
    return put(scan, SYNTAX_ERROR, 1);
}

static bool add_next(Scan *scan, const char **at) {
    const char *start = *at, *end;
    if (*start == '#' || strncmp(start, "//", 2) == 0) {
        *at = strchrnul(start, '\n');
        return true;
    }
    if (strncmp(start, "/*", 2) == 0) {
        for (end = start + 2; *end && strncmp(end, "*/", 2) != 0;)
            end++;
        *at = *end ? end + 2 : start;
        return *end ? put(scan, start, *at - start) : give_up(scan, at);
    }
    const char *quote =
        strncmp(start, "@include", 8) == 0 ? start + 8 + strspn(start + 8, " \t") : start;
    if (*quote == '"') {
        if (!(end = find_string_end(quote)))
            return give_up(scan, at);
        *at = end + 1;
        if (quote != start)
            return include(scan, quote, end);
    } else {
        size_t word_bytes = strspn(start, WORD_BYTES);
        *at += MAX(word_bytes, 1);
    }
    bool ok = *start == '"'                ? add_string(scan, start, *at)
              : strchr(WORD_BYTES, *start) ? add_word(scan, start, *at - start)
                                           : add_mark(scan, *start);
    if (!strchr(" \t\n\f", *start))
        scan->last_token = *start;
    return ok;
}

/* Takes over the path. */
static bool add_file(Scan *scan, char *path) {
    char *source = read_source(scan, path);
    if (!source || !start_piece(scan, (ConfigPlace){path, source, 1}, true)) {
        free(path);
        free(source);
        return scan->include_depth && fail_here(scan);
    }
    for (const char *at = source; *at;)
        if (!add_next(scan, &at))
            return false;
    return put(scan, "\n", scan->include_depth > 0);
}

bool config_text_read(const char *path, ConfigText *text, Error *error) {
    *text = (ConfigText){0};
    Scan scan = {text, error, .line = 1, .last_token = ';'};
    char *copy = memory_printf(error, "%s", path);
    return copy && add_file(&scan, copy);
}

void config_text_release(ConfigText *text) {
    for (size_t i = 0; i < text->piece_count; i++) {
        if (text->pieces[i].owns_strings) {
            free(text->pieces[i].start.path);
            free(text->pieces[i].start.source);
        }
    }
    free(text->pieces);
    free(text->text);
}

ConfigPlace config_text_locate(const ConfigText *text, int line) {
    const ConfigPiece *piece = &text->pieces[text->piece_count - 1];
    while (piece > text->pieces && piece->first_line > line)
        piece--;
    ConfigPlace place = piece->start;
    place.line += line - piece->first_line;
    return place;
}
