#include "runtime/report/page.h"

#include "base/memory.h"

static void *out_of_memory(Error *error) {
    error_format(error, STATUS_FAILED, "out of host memory");
    return NULL;
}

bool page_open(Page *page, Error *error) {
    *page = (Page){0};
    page->out = open_memstream(&page->text, &page->length);
    return page->out || out_of_memory(error);
}

char *page_close(Page *page, Error *error) {
    bool complete = !ferror(page->out);
    if (fclose(page->out) == 0 && complete)
        return page->text;
    free(page->text);
    return out_of_memory(error);
}

char *page_of_json(const json_t *value, size_t flags, Error *error) {
    AUTO_FREE char *text = json_dumps(value, flags);
    return text ? memory_printf(error, "%s\n", text) : out_of_memory(error);
}

/* From U+3000 on, most characters take two columns. */
static int columns_of(unsigned char byte) {
    return byte >= 0xe3 ? 2 : (byte & 0xc0) != 0x80;
}

int page_line_bytes(const char *text, int columns) {
    int bytes = 0, space = 0;
    for (; text[bytes] && text[bytes] != '\n'; bytes++) {
        space = text[bytes] == ' ' ? bytes : space;
        columns -= columns_of(text[bytes]);
        if (columns < 0)
            return space ? space : bytes;
    }
    return bytes;
}
