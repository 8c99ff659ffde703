/* A plan as a picture. It brings its own background, so it reads on light and dark pages. */
#include <math.h>

#include "base/memory.h"
#include "runtime/report/facts.h"
#include "runtime/report/page.h"
#include "runtime/report/report.h"
#include "runtime/report/summary.h"

/* The font is monospaced, so that lines can be broken without measuring them. */
enum { WIDTH = 820, MARGIN = 24, INNER = WIDTH - 2 * MARGIN, COLUMNS = 96, LINE = 19 };
enum { GUTTER = 64, BAR_WIDTH = 520, BAR_HEIGHT = 20, STRIP_HEIGHT = 10 };
#define CHARACTER_WIDTH 7.9

#define EMPTY "#e6e9ed"
#define HELD "#3d4753"
#define STRONG " font-weight=\"bold\""
#define FAINT " fill=\"#59636e\""

/* From the palette of Okabe and Ito, which suits colour-blind readers. */
static const char *const colours[PART_COUNT] = {"#0072b2", "#009e73", "#009e73",
                                                "#56b4e9", "#e69f00", "#cc79a7"};

typedef struct {
    FILE *out;
    int y; /* the bottom of what has been drawn */
} Canvas;

/* On the last line that was begun. */
static void put_text(const Canvas *canvas, double x, const char *attributes, const char *text,
                     int bytes) {
    fprintf(canvas->out, "<text x=\"%.0f\" y=\"%d\"%s>", x, canvas->y - 5, attributes);
    for (const char *c = text; c < text + bytes && *c; c++) {
        if (*c == '<' || *c == '>' || *c == '&')
            fputs(*c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;", canvas->out);
        else
            fputc(*c, canvas->out);
    }
    fputs("</text>\n", canvas->out);
}

static void put_phrase(const Canvas *canvas, double x, const char *attributes, const char *text) {
    put_text(canvas, x, attributes, text, page_line_bytes(text, COLUMNS));
}

static void put_box(const Canvas *canvas, double x, int top, double width, int height,
                    const char *colour) {
    fprintf(canvas->out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n",
            x, top, width, height, colour);
}

static void draw_wrapped(Canvas *canvas, int indent, const char *attributes, const char *text) {
    int columns = COLUMNS - (int)ceil(indent / CHARACTER_WIDTH);
    for (; *text; text = page_next_line(text, columns)) {
        canvas->y += LINE;
        put_text(canvas, MARGIN + indent, attributes, text, page_line_bytes(text, columns));
    }
}

/* A cell for each of the model's layers, dark where the stage holds it. */
static void draw_layers(Canvas *canvas, const View *view, const ViewStage *stage) {
    double cell = (double)BAR_WIDTH / view->layer_count, gap = cell > 5 ? 1.5 : 0;
    canvas->y += LINE;
    put_phrase(canvas, MARGIN, FAINT, "layers");
    for (int first = 0, end; first < view->layer_count; first = end) {
        bool held = layers_hold(stage->layers, first);
        for (end = first + 1;
             gap == 0 && end < view->layer_count && layers_hold(stage->layers, end) == held;)
            end++;
        put_box(canvas, MARGIN + GUTTER + first * cell, canvas->y - STRIP_HEIGHT - 4,
                (end - first) * cell - gap, STRIP_HEIGHT, held ? HELD : EMPTY);
    }
    draw_wrapped(canvas, GUTTER, "", stage->layers_text);
    draw_wrapped(canvas, GUTTER, FAINT, facts_savings(stage).text);
}

static void draw_memory(Canvas *canvas, const ViewMemory *memory) {
    int top = canvas->y + 5;
    double x = MARGIN + GUTTER, legend_x = x;
    canvas->y = top + BAR_HEIGHT;
    put_phrase(canvas, MARGIN, FAINT, "memory");
    put_box(canvas, x, top, BAR_WIDTH, BAR_HEIGHT, EMPTY);
    put_phrase(canvas, x + BAR_WIDTH + 12, "", facts_memory(memory).text);
    canvas->y += LINE + 3;
    for (Part part = 0; part < PART_COUNT; part++) {
        if (!memory->bytes[part])
            continue;
        char label[48];
        double width = (double)memory->bytes[part] / (double)memory->capacity_bytes * BAR_WIDTH;
        int length = snprintf(label, sizeof label, "%s %s", part_names[part],
                              size_text(memory->bytes[part]).text);
        if (legend_x + 15 + length * CHARACTER_WIDTH > WIDTH) {
            legend_x = MARGIN + GUTTER;
            canvas->y += LINE;
        }
        put_box(canvas, x, top, width, BAR_HEIGHT, colours[part]);
        put_box(canvas, legend_x, canvas->y - 15, 10, 10, colours[part]);
        put_phrase(canvas, legend_x + 15, "", label);
        x += width;
        legend_x += 30 + length * CHARACTER_WIDTH;
    }
}

static void draw_rule(Canvas *canvas) {
    put_box(canvas, MARGIN, canvas->y + 10, INNER, 1, EMPTY);
    canvas->y += 20;
}

static void draw_replica(Canvas *canvas, const View *view, const ViewReplica *replica) {
    for (int first = 0, end; first < replica->stage_count; first = end) {
        end = view_device_end(replica, first);
        canvas->y += first ? 14 : 0;
        for (int s = first; s < end; s++) {
            draw_wrapped(canvas, 0, STRONG, facts_stage(view, replica, s).text);
            draw_layers(canvas, view, &replica->stages[s]);
        }
        ViewMemory memory = view_device_memory(replica, first);
        draw_memory(canvas, &memory);
    }
}

static void draw_summary(Canvas *canvas, const char *summary) {
    for (; *summary; summary = page_next_line(summary, COLUMNS)) {
        canvas->y += LINE;
        if (*summary != ' ')
            put_text(canvas, MARGIN, FAINT, summary, SUMMARY_LABEL_COLUMNS);
        put_phrase(canvas, MARGIN + SUMMARY_LABEL_COLUMNS * CHARACTER_WIDTH, "",
                   summary + SUMMARY_LABEL_COLUMNS);
    }
}

char *report_svg(const View *view, Error *error) {
    AUTO_FREE char *summary = summary_write(view, COLUMNS - SUMMARY_LABEL_COLUMNS, error);
    Page page;
    if (!summary || !page_open(&page, error))
        return NULL;
    Canvas canvas = {page.out, MARGIN - 6};
    draw_wrapped(&canvas, 0, STRONG, facts_headline(view).text);
    for (int r = 0; r < view->replica_count; r++) {
        draw_rule(&canvas);
        if (view->replica_count > 1)
            draw_wrapped(&canvas, 0, FAINT, facts_replica(view, r).text);
        draw_replica(&canvas, view, &view->replicas[r]);
    }
    draw_rule(&canvas);
    draw_summary(&canvas, summary);
    AUTO_FREE char *body = page_close(&page, error);
    int height = canvas.y + MARGIN - 4;
    if (!body)
        return NULL;
    return memory_printf(error,
                         "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                         "viewBox=\"0 0 %d %d\" "
                         "font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', "
                         "monospace\" font-size=\"13\" fill=\"#1f2328\">\n"
                         "<rect x=\"0.5\" y=\"0.5\" width=\"%d\" height=\"%d\" rx=\"8\" "
                         "fill=\"#fff\" stroke=\"#d1d9e0\"/>\n%s</svg>\n",
                         WIDTH, height, WIDTH, height, WIDTH - 1, height - 1, body);
}
