#include "runtime/cli/train_file.h"

#include <string.h>

#include "runtime/cli/console.h"
#include "runtime/cli/meter.h"

typedef enum { FORMAT_TEXT, FORMAT_JSONL, FORMAT_TSV, FORMAT_UNKNOWN } Format;

enum { LINES_PER_REDRAW = 1 << 14 };

static bool has_suffix(const char *path, const char *suffix) {
    return strrchr(path, '.') && strcasecmp(strrchr(path, '.'), suffix) == 0;
}

static int choose_format(const Intake *intake, const char *path, Format *format) {
    static const char *const NAMES[] = {"text", "jsonl", "tsv"};
    static const char *const OTHERS[] = {".csv", ".parquet", ".arrow", ".xlsx", ".docx", ".pdf",
                                         ".gz",  ".bz2",     ".xz",    ".zst",  ".zip"};
    const char *given = layerspan_options_get(intake->options, "format");
    const Fields *fields = &intake->fields;
    for (*format = 0; *format < FORMAT_UNKNOWN; ++*format)
        if (given && strcasecmp(given, NAMES[*format]) == 0)
            break;
    if (*format == FORMAT_TEXT && fields->has_encoder)
        return console_say(LAYERSPAN_INVALID,
                           "this model learns from pairs, not from --format text");
    if (given)
        return 0;
    for (size_t i = 0; i < sizeof OTHERS / sizeof *OTHERS; i++)
        if (has_suffix(path, OTHERS[i]))
            return console_say(LAYERSPAN_INVALID,
                               "cannot read %s: save it as text, JSON Lines or TSV", path);
    if (input_names_json_lines(path) || has_suffix(path, ".json"))
        *format = FORMAT_JSONL;
    else if (has_suffix(path, ".tsv") || has_suffix(path, ".tab"))
        *format = FORMAT_TSV;
    else if (has_suffix(path, ".txt") && !fields->has_encoder && !fields->names[SOURCE] &&
             !fields->names[TARGET])
        *format = FORMAT_TEXT;
    return 0;
}

/* Whether it opens with {" or [{" and closes with a bracket, whatever the spaces. */
static bool looks_like_json(LayerspanText line) {
    char start[4] = "", last = 0;
    for (size_t i = 0, kept = 0; i < line.bytes; i++) {
        if (line.data[i] == ' ' || line.data[i] == '\t')
            continue;
        last = line.data[i];
        if (kept + 1 < sizeof start)
            start[kept++] = last;
    }
    return (strncmp(start, "{\"", 2) == 0 && last == '}') ||
           (strcmp(start, "[{\"") == 0 && last == ']');
}

/* By the first line that is not blank. */
static Format guess_format(const Fields *fields, LayerspanText line) {
    if (looks_like_json(line))
        return FORMAT_JSONL;
    if (!fields->has_encoder && !fields->names[SOURCE] && !fields->names[TARGET])
        return FORMAT_TEXT;
    return *line.data == '{' ? FORMAT_JSONL : FORMAT_TSV;
}

static int refuse_line(Intake *intake, const Input *input, const LayerspanError *error) {
    input_complain(input, input->place.taken, error->message);
    intake->bad++;
    return error->status == LAYERSPAN_INVALID ? 0 : (int)error->status;
}

static bool add_record(Intake *intake, const Input *input, const Record *record,
                       LayerspanError *error) {
    const char *warning;
    if (record->is_document) {
        intake->blank += !record->example.target.bytes;
        return layerspan_training_add_text(intake->training, intake->use, record->example.target,
                                           true, error);
    }
    if (!layerspan_training_add(intake->training, intake->use, &record->example, &warning, error))
        return false;
    if (warning) {
        input_complain(input, input->place.taken, warning);
        intake->shortened++;
    }
    return true;
}

/* Running text is tokenized many lines at a time, so a failure cannot be skipped as one line's. */
static int add_text(const Intake *intake, const Input *input, LayerspanText text, bool ends) {
    LayerspanError error;
    if (layerspan_training_add_text(intake->training, intake->use, text, ends, &error))
        return 0;
    return console_say(error.status, "%s, up to line %zu: %s", input->name, input->place.taken,
                       error.message);
}

static InputResult next_line(Input *input, InputText *line) {
    InputResult result = input_next(input, true, line);
    if (input->place.taken % LINES_PER_REDRAW == 0 && result == INPUT_TEXT && meter_can_draw(NULL))
        meter_draw("reading the data", input_share(input, input->place));
    return result;
}

typedef struct {
    Input input;
    Format format;
    Table table;
    bool has_records;
} File;

static int take_json(Intake *intake, File *file, InputText *line) {
    if (!file->has_records && *line->text.data == '[')
        return console_say(LAYERSPAN_INVALID,
                           "%s holds a JSON array; write one object on each line, as `jq -c '.[]'` "
                           "does",
                           file->input.name);
    Record record;
    JsonText json = {0};
    bool ok = record_of_json(&intake->fields, line->text, &json, &record, &line->error) &&
              add_record(intake, &file->input, &record, &line->error);
    json_text_release(&json);
    return ok ? 0 : refuse_line(intake, &file->input, &line->error);
}

static int take_row(Intake *intake, File *file, InputText *line) {
    if (!file->has_records) {
        if (!table_begin(&file->table, &intake->fields, line->text, &line->error)) {
            input_complain(&file->input, file->input.place.taken, line->error.message);
            return (int)line->error.status;
        }
        if (file->table.has_header)
            return 0;
        console_say(LAYERSPAN_OK, "%s is read without a header, so its first line is an example%s",
                    file->input.name, file->table.quotes_all ? ", with cells in quotes" : "");
    }
    Record record;
    bool ok = table_record(&file->table, line->text, &record, &line->error) &&
              add_record(intake, &file->input, &record, &line->error);
    return ok ? 0 : refuse_line(intake, &file->input, &line->error);
}

static int take_line(Intake *intake, File *file, InputText *line) {
    if (line->error.status)
        return refuse_line(intake, &file->input, &line->error);
    bool is_blank = json_text_is_blank(line->text);
    if (file->format == FORMAT_UNKNOWN && !is_blank)
        file->format = guess_format(&intake->fields, line->text);
    if (file->format == FORMAT_TEXT)
        return add_text(intake, &file->input, line->text, false)
                   ?: add_text(intake, &file->input, (LayerspanText){"\n", file->input.line_ended},
                               false);
    intake->blank += is_blank;
    if (is_blank)
        return 0;
    int status =
        file->format == FORMAT_JSONL ? take_json(intake, file, line) : take_row(intake, file, line);
    file->has_records = true;
    return status;
}

int train_file_read(Intake *intake, const char *path) {
    File file = {0};
    InputText line;
    int status = choose_format(intake, path, &file.format);
    if (!status)
        status =
            input_open_lines(&file.input, path, layerspan_options_get(intake->options, "encoding"));
    while (!status) {
        /* In text a lone CR misaligns nothing, but in the first line it may be how lines end. */
        file.input.raw = file.format == FORMAT_TEXT && file.input.place.taken;
        if (next_line(&file.input, &line) != INPUT_TEXT)
            break;
        status = take_line(intake, &file, &line);
    }
    status = status ? status : file.input.failure;
    if (!status && file.format == FORMAT_TEXT)
        status = add_text(intake, &file.input, (LayerspanText){0}, true);
    input_close(&file.input);
    table_release(&file.table);
    return status;
}

static int take_pair(Intake *intake, const Input inputs[FIELDS], InputText lines[FIELDS]) {
    for (int field = 0; field < FIELDS; field++)
        if (lines[field].error.status)
            return refuse_line(intake, &inputs[field], &lines[field].error);
    Record record = {{lines[SOURCE].text, lines[TARGET].text}};
    LayerspanError error;
    if (json_text_is_blank(record.example.source) && json_text_is_blank(record.example.target)) {
        intake->blank++;
        return 0;
    }
    return add_record(intake, &inputs[SOURCE], &record, &error)
               ? 0
               : refuse_line(intake, &inputs[SOURCE], &error);
}

/* Blank lines at the end of one file shift nothing. */
static int check_ends(Input inputs[FIELDS], InputText lines[FIELDS], InputResult results[FIELDS]) {
    bool differ = false;
    for (int field = 0; field < FIELDS; field++) {
        for (; results[field] == INPUT_TEXT;
             results[field] = next_line(&inputs[field], &lines[field]))
            differ |= lines[field].error.status || !json_text_is_blank(lines[field].text);
        if (inputs[field].failure)
            return inputs[field].failure;
    }
    return differ ? console_say(LAYERSPAN_INVALID,
                                "%s has %zu lines and %s has %zu, so they are not aligned",
                                inputs[SOURCE].name, inputs[SOURCE].place.taken,
                                inputs[TARGET].name, inputs[TARGET].place.taken)
                  : 0;
}

int train_file_read_aligned(Intake *intake, const char *source_path, const char *target_path) {
    const char *encoding = layerspan_options_get(intake->options, "encoding");
    Input inputs[FIELDS] = {0};
    int status = input_open_lines(&inputs[SOURCE], source_path, encoding);
    if (!status)
        status = input_open_lines(&inputs[TARGET], target_path, encoding);
    while (!status) {
        InputText lines[FIELDS];
        InputResult results[FIELDS];
        for (int field = 0; field < FIELDS; field++)
            results[field] = next_line(&inputs[field], &lines[field]);
        if (results[SOURCE] != INPUT_TEXT || results[TARGET] != INPUT_TEXT) {
            status = check_ends(inputs, lines, results);
            break;
        }
        status = take_pair(intake, inputs, lines);
    }
    for (int field = 0; field < FIELDS; field++)
        input_close(&inputs[field]);
    return status;
}
