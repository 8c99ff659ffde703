#include "runtime/cli/train_data.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/cli/console.h"
#include "runtime/cli/file_facts.h"
#include "runtime/cli/train_file.h"

/* By LayerspanDataUse. */
static const char *const path_options[][FIELDS] = {{"data", "target-data"},
                                                   {"validation", "target-validation"}};
enum { USES = sizeof path_options / sizeof *path_options };

int train_data_check(const LayerspanOptions *options) {
    if (!layerspan_options_get(options, "data"))
        return console_say(LAYERSPAN_INVALID, "give the training data with --data");
    int from_standard_input = 0;
    for (int use = 0; use < USES; use++) {
        const char *const *names = path_options[use];
        if (layerspan_options_get(options, names[TARGET]) &&
            !layerspan_options_get(options, names[SOURCE]))
            return console_say(LAYERSPAN_INVALID, "--%s goes with --%s", names[TARGET],
                               names[SOURCE]);
        for (int field = 0; field < FIELDS; field++) {
            const char *path = layerspan_options_get(options, names[field]);
            if (path && strcmp(path, "-") == 0)
                from_standard_input++;
            else if (path && access(path, R_OK))
                return console_cannot("read", path);
        }
    }
    if (from_standard_input > 1)
        return console_say(LAYERSPAN_INVALID, "only one file can be standard input");
    return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* The run's own folder and its validation data may well lie among its training data. */
static const char *const other_options[] = {"output", "validation", "target-validation"};
enum { OTHERS = sizeof other_options / sizeof *other_options };

/* Standard input, and an option without a value, are no file. */
static int look_at(const char *path, FileFacts *file) {
    return file_facts_find("read", path && strcmp(path, "-") != 0 ? path : NULL, file);
}

static bool is_among(const struct stat *file, const FileFacts others[OTHERS]) {
    for (int i = 0; i < OTHERS; i++)
        if (others[i].mode && others[i].device == file->st_dev && others[i].inode == file->st_ino)
            return true;
    return false;
}

static int read_folder(Intake *intake, const char *path) {
    FileFacts others[OTHERS] = {0};
    int status = 0;
    for (int i = 0; i < (intake->use == LAYERSPAN_DATA_TRAINING ? OTHERS : 1); i++)
        if ((status =
                 look_at(layerspan_options_get(intake->options, other_options[i]), &others[i])))
            return status;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return console_cannot("read", path);
    for (FTSENT *entry; !status && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        bool is_hidden = entry->fts_level && entry->fts_name[0] == '.';
        if (!is_hidden &&
            (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS || kind == FTS_SLNONE))
            status = console_say(LAYERSPAN_INVALID, "cannot read %s: %s", entry->fts_path,
                                 strerror(entry->fts_errno ? entry->fts_errno : ENOENT));
        else if (is_hidden || (entry->fts_level && is_among(entry->fts_statp, others)))
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_F)
            status = train_file_read(intake, entry->fts_path);
    }
    if (!status && errno)
        status = console_cannot("read", path);
    fts_close(walk);
    return status;
}

static int read_use(Intake *intake) {
    const char *path = layerspan_options_get(intake->options, path_options[intake->use][SOURCE]);
    const char *targets = layerspan_options_get(intake->options, path_options[intake->use][TARGET]);
    FileFacts file;
    if (!path)
        return 0;
    if (targets)
        return train_file_read_aligned(intake, path, targets);
    return look_at(path, &file)
               ?: (S_ISDIR(file.mode) ? read_folder(intake, path) : train_file_read(intake, path));
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

int train_data_read(LayerspanTraining *training, const LayerspanOptions *options) {
    Intake intake = {training, options,
                     .fields.has_encoder = layerspan_training_has_encoder(training)};
    for (int field = 0; field < FIELDS; field++)
        intake.fields.names[field] = layerspan_options_get(options, field_options[field]);
    for (int use = 0; use < USES; use++) {
        intake.use = (LayerspanDataUse)use;
        int status = read_use(&intake);
        if (status)
            return status;
    }
    console_erase();
    if (intake.bad && !layerspan_options_get(options, "skip-bad"))
        return console_say(LAYERSPAN_INVALID,
                           "%zu line%s cannot be used, so nothing was trained; mend the data, or "
                           "add --skip-bad to leave out what was reported",
                           intake.bad, plural(intake.bad));
    if (intake.bad)
        console_say(LAYERSPAN_OK, "skipped %zu bad line%s", intake.bad, plural(intake.bad));
    if (intake.shortened)
        console_say(LAYERSPAN_OK, "shortened %zu example%s", intake.shortened,
                    plural(intake.shortened));
    if (intake.blank)
        console_say(LAYERSPAN_OK, "passed over %zu blank line%s", intake.blank,
                    plural(intake.blank));
    return 0;
}
