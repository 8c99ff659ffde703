#include "runtime/cli/source.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>
#include <unistd.h>

#include "runtime/cli/console.h"

enum { RAW_BYTES = 1 << 16, PIVOT_UNITS = 1024, LONGEST_MARK_BYTES = 4 };

struct Source {
    int descriptor;
    const char *encoding;
    UConverter *from, *to;
    bool is_pipe;
    bool mark_checked, at_end, has_more; /* than fitted in the last read */
    uint64_t file_bytes, bytes_in, bytes_out;
    size_t start, end; /* of what is left in `raw` */
    UChar pivot[PIVOT_UNITS], *pivot_start, *pivot_end;
    char raw[RAW_BYTES];
};

/* No valid input gives a lone surrogate, and `to` writes SOURCE_INVALID for one. */
static void mark_invalid(const void *context, UConverterToUnicodeArgs *arguments, const char *bytes,
                         int32_t count, UConverterCallbackReason reason, UErrorCode *code) {
    (void)context, (void)bytes, (void)count;
    if (reason > UCNV_IRREGULAR)
        return;
    *code = U_ZERO_ERROR;
    ucnv_cbToUWriteUChars(arguments, &(UChar){0xdc00}, 1, 0, code);
}

static bool use_encoding(Source *source, const char *encoding, LayerspanError *error) {
    UErrorCode code = U_ZERO_ERROR;
    ucnv_close(source->from);
    source->encoding = encoding;
    errno = 0;
    source->from = ucnv_open(encoding, &code);
    /* Without memory for its table of names, ICU reports a missing file. */
    if (U_FAILURE(code) && errno == ENOMEM)
        return console_fill_error(error, LAYERSPAN_FAILED, "out of host memory");
    ucnv_setToUCallBack(source->from, mark_invalid, NULL, NULL, NULL, &code);
    return U_SUCCESS(code) ||
           console_fill_error(error, LAYERSPAN_INVALID,
                              "--encoding: \"%s\" is not a known encoding, such as windows-1252, "
                              "shift_jis or utf-16le",
                              encoding);
}

Source *source_create(int descriptor, const FileFacts *file, const char *encoding,
                      LayerspanError *error) {
    UErrorCode code = U_ZERO_ERROR;
    Source *source = calloc(1, sizeof *source);
    if (source) {
        source->descriptor = descriptor;
        source->pivot_start = source->pivot_end = source->pivot;
        source->to = ucnv_open("UTF-8", &code);
        ucnv_setSubstChars(source->to, SOURCE_INVALID, 1, &code);
        source->is_pipe = !S_ISREG(file->mode);
        source->file_bytes = source->is_pipe ? 0 : file->bytes;
    }
    if (!source || U_FAILURE(code))
        console_fill_error(error, LAYERSPAN_FAILED, "out of host memory");
    else if (use_encoding(source, encoding ? encoding : "UTF-8", error))
        return source;
    source_destroy(source);
    return NULL;
}

void source_destroy(Source *source) {
    if (!source)
        return;
    ucnv_close(source->from);
    ucnv_close(source->to);
    free(source);
}

static bool follow_mark(Source *source, LayerspanError *error) {
    UErrorCode code = U_ZERO_ERROR;
    const char *marked = ucnv_detectUnicodeSignature(source->raw, (int)source->end, NULL, &code);
    source->mark_checked = true;
    /* UTF-7's mark is plain ASCII, which a text may well start with. */
    if (marked && strcmp(marked, "UTF-7") != 0)
        return use_encoding(source, marked, error);
    UConverterType type = ucnv_getType(source->from);
    return !source->end || (type != UCNV_UTF16 && type != UCNV_UTF32) ||
           console_fill_error(error, LAYERSPAN_INVALID,
                              "it has no byte order mark; give --encoding %sle or %sbe",
                              source->encoding, source->encoding);
}

static InputResult read_raw(Source *source, bool may_wait, LayerspanError *error) {
    if (source->at_end)
        return INPUT_END;
    struct pollfd watch = {source->descriptor, POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&watch, 1, may_wait ? -1 : 0)) == 0)
        return INPUT_WOULD_WAIT;
    ssize_t bytes = TEMP_FAILURE_RETRY(
        read(source->descriptor, source->raw + source->end, RAW_BYTES - source->end));
    if (bytes < 0) {
        console_fill_error(error, LAYERSPAN_FAILED, "%m");
        return INPUT_FAILED;
    }
    if (!bytes && source->is_pipe && !layerspan_ranks_confirm_input(error))
        return INPUT_FAILED;
    source->end += bytes;
    source->at_end = bytes == 0;
    return INPUT_TEXT;
}

static bool convert(Source *source, char *to, size_t *bytes, LayerspanError *error) {
    UErrorCode code = U_ZERO_ERROR;
    const char *first = source->raw + source->start, *next = first;
    char *target = to;
    ucnv_convertEx(source->to, source->from, &target, to + *bytes, &next, source->raw + source->end,
                   source->pivot, &source->pivot_start, &source->pivot_end,
                   source->pivot + PIVOT_UNITS, false, source->at_end, &code);
    *bytes = target - to;
    source->bytes_out += *bytes;
    source->bytes_in += next - first;
    source->start += next - first;
    source->has_more = code == U_BUFFER_OVERFLOW_ERROR;
    if (!source->has_more)
        source->start = source->end = 0;
    return source->has_more || U_SUCCESS(code) ||
           console_fill_error(error, LAYERSPAN_FAILED, "%s", u_errorName(code));
}

InputResult source_read(Source *source, bool may_wait, char *to, size_t *bytes,
                        LayerspanError *error) {
    while (!source->has_more) {
        InputResult result = read_raw(source, may_wait, error);
        if (result != INPUT_TEXT)
            return result;
        /* A pipe may bring a mark in pieces, but a short first line must not be kept waiting. */
        if (source->mark_checked || source->at_end || source->end >= LONGEST_MARK_BYTES ||
            memchr(source->raw, '\n', source->end))
            break;
    }
    bool ok =
        (source->mark_checked || follow_mark(source, error)) && convert(source, to, bytes, error);
    return ok ? INPUT_TEXT : INPUT_FAILED;
}

const char *source_encoding(const Source *source) {
    return source->encoding;
}

double source_share(const Source *source, uint64_t bytes) {
    if (!source->file_bytes || source->bytes_in > source->file_bytes)
        return -1;
    double share_read = (double)source->bytes_in / (double)source->file_bytes;
    return bytes ? share_read * (double)bytes / (double)source->bytes_out : 0;
}
