/* Corpora put text between tabs as it is, and spreadsheets quote the cells that need it. So a cell
 * counts as quoted only if it is whole and had a reason, or if all lines so far are quoted too. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cli/console.h"
#include "runtime/cli/train_record.h"

void table_release(Table *table) {
    free(table->cells);
}

/* Where a cell in quotes ends, or NULL if it is not one. */
static const char *quoted_end(const char *cell, const char *end) {
    if (cell == end || *cell != '"')
        return NULL;
    for (const char *c = cell + 1; c < end; c++) {
        if (*c != '"')
            continue;
        if (++c == end || *c == '\t')
            return c;
        if (*c != '"')
            break;
    }
    return NULL;
}

typedef struct {
    const char *next, *end; /* `next` is NULL after the last cell */
    char *room;
    bool quotes_all, quoted_tabs;
} Cells;

static LayerspanText next_cell(Cells *cells) {
    const char *cell = cells->next, *closed = quoted_end(cell, cells->end);
    const char *stop = memchr(cell, '\t', cells->end - cell) ?: cells->end;
    bool is_quoted =
        closed && (closed > stop ? cells->quoted_tabs
                                 : cells->quotes_all || memchr(cell + 1, '"', closed - cell - 2));
    stop = is_quoted ? closed : stop;
    cells->next = stop < cells->end ? stop + 1 : NULL;
    if (!is_quoted)
        return (LayerspanText){cell, stop - cell};
    LayerspanText text = {cells->room};
    for (const char *c = cell + 1; c < closed - 1; c += 1 + (*c == '"'))
        cells->room[text.bytes++] = *c;
    cells->room += text.bytes;
    return text;
}

static bool split(Table *table, LayerspanText line, bool quotes_all, Cells *cells,
                  LayerspanError *error) {
    if (table->capacity < line.bytes) {
        free(table->cells);
        table->cells = malloc(2 * line.bytes);
        table->capacity = table->cells ? 2 * line.bytes : 0;
    }
    /* A quotation may also open in one cell and close in the next. */
    size_t plain_width = 1;
    for (size_t i = 0; i < line.bytes; i++)
        plain_width += line.data[i] == '\t';
    *cells = (Cells){line.data, line.data + line.bytes, table->cells, quotes_all,
                     table->width && plain_width > table->width};
    if (!table->cells)
        console_fill_error(error, LAYERSPAN_FAILED, "out of host memory");
    return table->cells;
}

static bool is_called(LayerspanText cell, const char *name) {
    for (; cell.bytes && *cell.data == ' '; cell.bytes--)
        cell.data++;
    while (cell.bytes && cell.data[cell.bytes - 1] == ' ')
        cell.bytes--;
    return cell.bytes == strlen(name) && strncasecmp(cell.data, name, cell.bytes) == 0;
}

static bool heads(const Fields *fields, int field, LayerspanText cell) {
    if (fields->names[field])
        return is_called(cell, fields->names[field]);
    return is_called(cell, usual_field_names[field][0]) ||
           is_called(cell, usual_field_names[field][1]);
}

/* From 1, or 0 for a name. */
static size_t column_number(const char *name) {
    return name && !name[strspn(name, "0123456789")] ? strtoul(name, NULL, 10) : 0;
}

static bool is_in_quotes(LayerspanText line) {
    return quoted_end(line.data, line.data + line.bytes) && line.data[line.bytes - 1] == '"';
}

bool table_begin(Table *table, const Fields *fields, LayerspanText line, LayerspanError *error) {
    Cells cells;
    size_t found[FIELDS] = {0};
    if (!split(table, line, true, &cells, error))
        return false;
    while (cells.next) {
        LayerspanText cell = next_cell(&cells);
        table->width++;
        for (int field = 0; field < FIELDS; field++)
            if (!found[field] && !column_number(fields->names[field]) && heads(fields, field, cell))
                found[field] = table->width;
    }
    if (table->width < FIELDS)
        return console_fill_error(error, LAYERSPAN_INVALID,
                                  "it has no tab; give pairs as JSON Lines, as two columns with a "
                                  "tab between them, or in two files with --target-data");
    bool named = fields->names[SOURCE] || fields->names[TARGET];
    table->has_header = named ? found[SOURCE] || found[TARGET] : found[SOURCE] && found[TARGET];
    table->quotes_all = is_in_quotes(line);
    for (int field = 0; field < FIELDS; field++) {
        const char *name = fields->names[field];
        size_t column = table->has_header && found[field] ? found[field] : column_number(name);
        if (!column && !named && table->width == FIELDS)
            column = (size_t)field + 1;
        if (!column || column > table->width)
            return console_fill_error(error, LAYERSPAN_INVALID,
                                      "none of its %zu columns is \"%s\"; --%s takes a column's "
                                      "name in the header, or its number",
                                      table->width, name ? name : usual_field_names[field][0],
                                      field_options[field]);
        table->columns[field] = column - 1;
    }
    return true;
}

bool table_record(Table *table, LayerspanText line, Record *record, LayerspanError *error) {
    Cells cells;
    size_t width = 0;
    *record = (Record){0};
    table->quotes_all &= table->has_header || is_in_quotes(line);
    if (!split(table, line, table->quotes_all, &cells, error))
        return false;
    do {
        LayerspanText cell = next_cell(&cells);
        if (width == table->columns[SOURCE])
            record->example.source = cell;
        if (width == table->columns[TARGET])
            record->example.target = cell;
        width++;
    } while (cells.next);
    return width == table->width ||
           console_fill_error(error, LAYERSPAN_INVALID,
                              "it has %zu column%s, but the first line has %zu%s", width,
                              width == 1 ? "" : "s", table->width,
                              width < table->width && memchr(line.data, '"', line.bytes)
                                  ? "; for cells that span lines, use JSON Lines"
                                  : "");
}
