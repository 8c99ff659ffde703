#include "runtime/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json_safe.h"
#include "runtime/cli/console.h"
#include "runtime/cli/interrupt.h"

/* Of the folder that holds a path. */
static const char *folder_of(const char *path, char folder[static PATH_MAX]) {
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
    return folder;
}

int output_cannot_write(const Output *output) {
    return console_say(LAYERSPAN_FAILED, "cannot write %s: %m", output->name);
}

int output_prepare(Output *output, const char *path) {
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        *output = (Output){stdout, "standard output"};
        return file_facts_find_open("write", output->name, STDOUT_FILENO, &output->file);
    }
    *output = (Output){.name = path};
    int status = file_facts_find("write", path, &output->file);
    mode_t mode = output->file.mode;
    if (status)
        return status;
    if (S_ISDIR(mode))
        return console_say(LAYERSPAN_INVALID, "cannot write %s: it is a folder", path);
    if (mode && access(path, W_OK) != 0)
        return console_cannot("write", path);
    if (mode && !S_ISREG(mode))
        return 0;
    char folder[PATH_MAX];
    output->final_path = mode ? realpath(path, NULL) : strdup(path);
    return output->final_path && access(folder_of(output->final_path, folder), W_OK) == 0
               ? 0
               : console_cannot("write", path);
}

int output_spare(const Output *output, const char *path) {
    FileFacts other;
    int status = file_facts_find("read", output->file.mode ? path : NULL, &other);
    return status || !file_facts_same(&output->file, &other)
               ? status
               : console_say(LAYERSPAN_INVALID, "%s is also an input; write to another file",
                             output->name);
}

bool output_copy_rights(const Output *output, int descriptor) {
    const FileFacts *old = &output->file;
    mode_t mask = umask(0), mode = old->mode ? old->mode & 0777 : 0666 & ~mask;
    umask(mask);
    /* Only root may give a file away. Another group gets no more than everyone has. */
    if (old->mode && fchown(descriptor, old->owner, old->group) != 0 &&
        fchown(descriptor, -1, old->group) != 0)
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    /* Some file systems have no modes; the file then stays as private as it was made. */
    return fchmod(descriptor, mode) == 0 || errno == EPERM || errno == EOPNOTSUPP ||
           errno == ENOSYS;
}

void output_sync_folder(const Output *output) {
    char folder[PATH_MAX];
    int descriptor = open(folder_of(output->final_path, folder), O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        (void)fsync(descriptor);
        close(descriptor);
    }
}

static FILE *create_partial(Output *output) {
    char *path;
    if (asprintf(&path, "%s.partial-XXXXXX", output->final_path) < 0)
        return NULL;
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0) {
        free(path);
        return NULL;
    }
    output->partial_path = path;
    interrupt_removes(path, NULL);
    FILE *stream = output_copy_rights(output, descriptor) ? fdopen(descriptor, "w") : NULL;
    if (!stream)
        close(descriptor);
    return stream;
}

int output_open(Output *output) {
    if (!output->stream)
        output->stream = output->final_path ? create_partial(output) : fopen(output->name, "we");
    output->is_terminal = output->stream && isatty(fileno(output->stream));
    return output->stream ? 0 : console_cannot("write", output->name);
}

int output_flush(Output *output) {
    return fflush(output->stream) || ferror(output->stream) ? output_cannot_write(output) : 0;
}

/* Such a file is quickly made again, so a part of it is not worth keeping. */
static int settle_partial(const Output *output, int status) {
    bool is_complete = !status || (status == LAYERSPAN_INVALID && output->has_results);
    if (is_complete && fsync(fileno(output->stream)) == 0 &&
        rename(output->partial_path, output->final_path) == 0)
        return status;
    status = is_complete ? output_cannot_write(output) : status;
    unlink(output->partial_path);
    return status;
}

int output_close(Output *output, int status) {
    if (output->stream && status != LAYERSPAN_FAILED && output_flush(output))
        status = LAYERSPAN_FAILED;
    if (output->partial_path) {
        status = settle_partial(output, status);
        interrupt_reset();
    }
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    free(output->final_path);
    free(output->partial_path);
    return status;
}

int output_json(FILE *stream, json_t *value) {
    char *text = json_safe_dump(value, JSON_REAL_PRECISION(7));
    bool ok = text;
    if (ok)
        fprintf(stream, "%s\n", text);
    free(text);
    json_decref(value);
    return ok ? 0 : console_out_of_memory();
}

json_t *output_token_array(const int32_t *tokens, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, json_integer(tokens[i]))) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}
