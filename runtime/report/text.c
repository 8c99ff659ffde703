/* A plan for a terminal of 80 columns. */
#include <math.h>

#include "base/memory.h"
#include "runtime/report/facts.h"
#include "runtime/report/page.h"
#include "runtime/report/report.h"
#include "runtime/report/summary.h"

enum { COLUMNS = 80, BAR_CELLS = 52, FREE = PART_COUNT };

#define BOLD "\033[1m"
#define PLAIN "\033[0m"

/* Neighbours differ most in shade, so that a bar reads without colour. */
static const struct {
    const char *glyph, *colour;
} inks[PART_COUNT + 1] = {
    [PART_WEIGHTS] = {"█", "\033[34m"},
    [PART_CACHE] = {"▒", "\033[32m"},
    [PART_GRADIENTS] = {"▒", "\033[32m"},
    [PART_OPTIMIZER] = {"▄", "\033[36m"},
    [PART_ACTIVATIONS] = {"▓", "\033[33m"},
    [PART_RESERVE] = {"░", "\033[35m"},
    [FREE] = {"·", "\033[2m"},
};

typedef struct {
    FILE *out;
    bool colour;
} Screen;

static const char *style(const Screen *screen, const char *sequence) {
    return screen->colour ? sequence : "";
}

static void print_wrapped(const Screen *screen, int indent, const char *sequence,
                          const char *text) {
    for (; *text; text = page_next_line(text, COLUMNS - indent))
        fprintf(screen->out, "%*s%s%.*s%s\n", indent, "", style(screen, sequence),
                page_line_bytes(text, COLUMNS - indent), text,
                style(screen, *sequence ? PLAIN : ""));
}

static void print_cells(const Screen *screen, int ink, int cells) {
    fputs(style(screen, inks[ink].colour), screen->out);
    while (cells-- > 0)
        fputs(inks[ink].glyph, screen->out);
    fputs(style(screen, PLAIN), screen->out);
}

/* A part that is there gets at least one cell, at the expense of the longest run. */
static void print_bar(const Screen *screen, const ViewMemory *memory) {
    int cells[PART_COUNT + 1] = {0}, left = BAR_CELLS, longest = 0;
    for (int ink = 0; ink <= FREE; ink++) {
        size_t bytes =
            ink == FREE ? memory->capacity_bytes - view_total_bytes(memory) : memory->bytes[ink];
        if (bytes)
            cells[ink] = (int)fmax(
                round((double)bytes / (double)memory->capacity_bytes * BAR_CELLS), ink != FREE);
        left -= cells[ink];
        longest = cells[ink] > cells[longest] ? ink : longest;
    }
    cells[longest] += left;
    fputs("  ", screen->out);
    for (int ink = 0; ink <= FREE; ink++)
        print_cells(screen, ink, cells[ink]);
    fprintf(screen->out, "  %s\n", facts_memory(memory).text);
}

/* Two parts a line, in columns. */
static void print_legend(const Screen *screen, const ViewMemory *memory) {
    int shown = 0;
    for (Part part = 0; part < PART_COUNT; part++) {
        if (!memory->bytes[part])
            continue;
        fputs("  ", screen->out);
        print_cells(screen, (int)part, 1);
        fprintf(screen->out, " %-11s %11s%s", part_names[part], size_text(memory->bytes[part]).text,
                shown++ % 2 ? "\n" : "");
    }
    fputs(shown % 2 ? "\n\n" : "\n", screen->out);
}

static void print_replica(const Screen *screen, const View *view, const ViewReplica *replica) {
    for (int first = 0, end; first < replica->stage_count; first = end) {
        end = view_device_end(replica, first);
        for (int s = first; s < end; s++) {
            print_wrapped(screen, 0, "", facts_stage(view, replica, s).text);
            print_wrapped(screen, 2, BOLD, replica->stages[s].layers_text);
            print_wrapped(screen, 2, "", facts_savings(&replica->stages[s]).text);
        }
        ViewMemory memory = view_device_memory(replica, first);
        print_bar(screen, &memory);
        print_legend(screen, &memory);
    }
}

char *report_text(const View *view, bool colour, Error *error) {
    AUTO_FREE char *summary = summary_write(view, COLUMNS - SUMMARY_LABEL_COLUMNS, error);
    Page page;
    if (!summary || !page_open(&page, error))
        return NULL;
    Screen screen = {page.out, colour};
    print_wrapped(&screen, 0, BOLD, facts_headline(view).text);
    fputc('\n', page.out);
    for (int r = 0; r < view->replica_count; r++) {
        if (view->replica_count > 1)
            print_wrapped(&screen, 0, BOLD, facts_replica(view, r).text);
        print_replica(&screen, view, &view->replicas[r]);
    }
    fputs(summary, page.out);
    return page_close(&page, error);
}
