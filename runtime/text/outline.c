#include "runtime/text/outline.h"

enum { MOST_DEPTH = 32 };

#define SPACES " \t\r\n"

typedef enum { NEVER, ALWAYS, SOMETIMES } Truth;

/* Conditions and loops that are decided when an answer is wanted, there are no tools, and each
 * message is from the system, the user or the assistant. */
static const struct {
    const char *code;
    Truth truth;
} DECIDED[] = {
    {"add_generation_prompt", ALWAYS},
    {"not add_generation_prompt is defined", NEVER},
    {"not date_string is defined", ALWAYS},
    {"strftime_now is defined", ALWAYS},
    {"tools", NEVER},
    {"tools is not none", NEVER},
    {"not tools is defined", NEVER},
    {"custom_tools is defined", NEVER},
    {"builtin_tools is defined", NEVER},
    {"builtin_tools is defined or tools is not none", NEVER},
    {"not tools_in_user_message is defined", ALWAYS},
    {"tools is not none and not tools_in_user_message", NEVER},
    {"tools_in_user_message and not tools is none", NEVER},
    {"tool_call in message.tool_calls", NEVER},
    {"message.role=='tool'", NEVER},
    {"not(message.role=='ipython'or message.role=='tool'or'tool_calls'in message)", ALWAYS},
};

/* An open `if` or `for`. */
typedef struct {
    bool live;    /* its present branch may run */
    bool settled; /* no later branch can */
    bool written; /* so its end must be too */
} Block;

typedef struct {
    const char *at;
    Buffer out;
    char *code; /* of the present tag, which is never longer than the template */
    size_t code_bytes;
    Block blocks[MOST_DEPTH];
    int depth; /* blocks[0] is the template itself */
    bool unreadable, failed;
    Error *error;
} Reader;

static void put(Reader *reader, Span text) {
    reader->failed |= !buffer_append(&reader->out, text, reader->error);
}

static void write_text(Reader *reader, Span text) {
    if (!reader->blocks[reader->depth].live)
        return;
    reader->unreadable |= memchr(text.data, '`', text.bytes) != NULL;
    put(reader, text);
}

static void write_code(Reader *reader, const char *keyword, const char *code) {
    reader->unreadable |= strchr(code, '`') != NULL;
    const char *parts[] = {"`", keyword, *keyword && *code ? " " : "", code, "`"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        put(reader, span_of(parts[i]));
}

static bool is_word_byte(char byte) {
    return byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | 32) >= 'a' && (byte | 32) <= 'z');
}

static void push(Reader *reader, char byte) {
    reader->code[reader->code_bytes++] = byte;
    reader->code[reader->code_bytes] = '\0';
}

/* Appends a string in single quotes, with its escapes undone. */
static void read_string(Reader *reader) {
    static const char ESCAPES[] = "nrt\\'\"", MEANINGS[] = "\n\r\t\\'\"";
    char quote = *reader->at++;
    push(reader, '\'');
    for (; *reader->at && *reader->at != quote; reader->at++) {
        char byte = *reader->at;
        const char *escape = byte == '\\' && reader->at[1] ? strchr(ESCAPES, reader->at[1]) : NULL;
        reader->at += escape != NULL;
        /* What is not understood becomes a backtick, which spoils only a branch that may run. */
        push(reader, escape                         ? MEANINGS[escape - ESCAPES]
                     : byte == '\\' || byte == '\r' ? '`'
                                                    : byte);
    }
    if (*reader->at) {
        reader->at++;
        push(reader, '\'');
    }
}

/* ['role'] is spelled .role */
static bool read_key(Reader *reader) {
    const char *at = reader->at, *end = at + 2;
    if (at[0] != '[' || (at[1] != '\'' && at[1] != '"'))
        return false;
    while (is_word_byte(*end))
        end++;
    char last = reader->code_bytes ? reader->code[reader->code_bytes - 1] : ' ';
    if (end[0] != at[1] || end[1] != ']' || !(is_word_byte(last) || last == ']'))
        return false;
    push(reader, '.');
    for (at += 2; at < end; at++)
        push(reader, *at);
    reader->at = end + 2;
    return true;
}

static bool is_at_close(const Reader *reader, const char *close) {
    return !*reader->at || strncmp(reader->at + (*reader->at == '-'), close, 2) == 0;
}

/* Reads to the end of a tag or to `separator`, keeping spaces only between words. True if the code
 * is a single string. */
static bool read_code(Reader *reader, const char *close, char separator) {
    size_t strings = 0, others = 0;
    reader->code[reader->code_bytes = 0] = '\0';
    while (!is_at_close(reader, close) && *reader->at != separator) {
        size_t spaces = strspn(reader->at, SPACES);
        reader->at += spaces;
        if (spaces) {
            if (reader->code_bytes && is_word_byte(reader->code[reader->code_bytes - 1]) &&
                is_word_byte(*reader->at))
                push(reader, ' ');
        } else if (*reader->at == '\'' || *reader->at == '"') {
            read_string(reader);
            strings++;
        } else if (!read_key(reader)) {
            push(reader, *reader->at++);
            others++;
        }
    }
    return strings == 1 && !others && *reader->at;
}

/* Each term of a sum is written as if it had a tag of its own. */
static void read_output(Reader *reader) {
    for (;; reader->at++) {
        if (read_code(reader, "}}", '+'))
            write_text(reader, (Span){reader->code + 1, reader->code_bytes - 2});
        else if (reader->blocks[reader->depth].live)
            write_code(reader, "", reader->code);
        if (*reader->at != '+')
            return;
    }
}

static Truth truth_of(const char *condition) {
    for (size_t i = 0; i < COUNT_OF(DECIDED); i++)
        if (strcmp(condition, DECIDED[i].code) == 0)
            return DECIDED[i].truth;
    return SOMETIMES;
}

static void enter_branch(Reader *reader, const char *keyword, const char *condition, Truth truth) {
    Block *block = &reader->blocks[reader->depth];
    block->live = !block->settled && truth != NEVER;
    if (block->live && truth == SOMETIMES)
        write_code(reader, block->written ? "elif" : keyword, condition);
    else if (block->live && block->written)
        write_code(reader, "else", "");
    block->written |= block->live && truth == SOMETIMES;
    block->settled |= truth == ALWAYS;
}

static void read_statement(Reader *reader) {
    read_code(reader, "%}", '\0');
    Span keyword = {reader->code, strspn(reader->code, "abcdefghijklmnopqrstuvwxyz")};
    const char *rest = reader->code + keyword.bytes + (reader->code[keyword.bytes] == ' ');
    Block *block = &reader->blocks[reader->depth];
    bool loops = span_equal(keyword, span_of("for")), inside = reader->depth > 0;
    if ((loops || span_equal(keyword, span_of("if"))) && reader->depth + 1 < MOST_DEPTH) {
        reader->blocks[++reader->depth] = (Block){.settled = !block->live};
        enter_branch(reader, loops ? "for" : "if", rest, truth_of(rest));
    } else if (inside && span_equal(keyword, span_of("elif"))) {
        enter_branch(reader, "if", rest, truth_of(rest));
    } else if (inside && span_equal(keyword, span_of("else"))) {
        enter_branch(reader, "", "", ALWAYS);
    } else if (inside && (!strcmp(reader->code, "endif") || !strcmp(reader->code, "endfor"))) {
        if (reader->blocks[reader->depth--].written)
            write_code(reader, "", reader->code);
    } else if (block->live) {
        write_code(reader, "", reader->code);
    }
}

/* Transformers sets Jinja's trim_blocks and lstrip_blocks, and Jinja drops a last line feed. */
static void read_text(Reader *reader, const char *template) {
    const char *begin = reader->at, *tag = begin;
    while (*tag && !(tag[0] == '{' && tag[1] && strchr("{%#", tag[1])))
        tag++;
    const char *end = tag;
    if (!*tag) {
        end -= end > begin && end[-1] == '\n';
    } else if (tag[2] == '-') {
        while (end > begin && strchr(SPACES, end[-1]))
            end--;
    } else if (tag[1] != '{') {
        while (end > begin && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        end = end == template || end[-1] == '\n' ? end : tag;
    }
    write_text(reader, (Span){begin, end - begin});
    reader->at = tag;
}

static void read_tag(Reader *reader) {
    char kind = reader->at[1];
    reader->at += 2 + (reader->at[2] == '-');
    if (kind == '{')
        read_output(reader);
    else if (kind == '%')
        read_statement(reader);
    else
        while (!is_at_close(reader, "#}"))
            reader->at++;
    if (!*reader->at) {
        reader->unreadable = true;
        return;
    }
    bool strips = *reader->at == '-';
    reader->at += 2 + strips;
    reader->at += strips ? strspn(reader->at, SPACES) : kind != '{' && *reader->at == '\n';
}

char *outline_create(const char *template, Error *error) {
    AUTO_FREE char *code = memory_alloc(strlen(template) + 1, 1, error);
    if (!code)
        return NULL;
    Reader reader = {template, .code = code, .blocks = {{.live = true}}, .error = error};
    for (read_text(&reader, template); *reader.at; read_text(&reader, template))
        read_tag(&reader);
    if (reader.unreadable || reader.depth)
        reader.out.bytes = 0;
    put(&reader, (Span){"", 1});
    if (!reader.failed)
        return reader.out.data;
    buffer_free(&reader.out);
    return NULL;
}
