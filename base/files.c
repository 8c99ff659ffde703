#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

bool files_make_parents(const char *path, Error *error) {
    AUTO_FREE char *parent = memory_printf(error, "%s", path);
    if (!parent)
        return false;
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(parent, 0777) != 0 && errno != EEXIST)
            return error_set(error, STATUS_FAILED, "cannot write %s: %m", parent);
        *slash = '/';
    }
    return true;
}

void files_try_to_write(const char *path, const char *text) {
    Error ignored;
    AUTO_FREE char *temporary =
        path && text ? memory_printf(&ignored, "%s.%d", path, gettid()) : NULL;
    FILE *file = temporary && files_make_parents(path, &ignored) ? fopen(temporary, "wxe") : NULL;
    if (!file)
        return;
    bool written = fputs(text, file) >= 0;
    if (fclose(file) != 0 || !written || rename(temporary, path) != 0)
        unlink(temporary);
}
