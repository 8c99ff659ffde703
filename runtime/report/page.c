#include "runtime/report/page.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text_stream.h"

bool page_open(Page *page, Error *error) {
    *page = (Page){0};
    page->out = text_stream_open(&page->text, &page->length);
    return memory_checked(page->out, error);
}

char *page_close(Page *page, Error *error) {
    fclose(page->out);
    return memory_checked(page->text, error);
}

char *page_of_json(const json_t *value, size_t flags, Error *error) {
    AUTO_FREE char *text = json_write_text(value, flags, error);
    return text ? memory_printf(error, "%s\n", text) : NULL;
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
