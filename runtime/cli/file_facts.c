#include "runtime/cli/file_facts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "runtime/cli/console.h"

static FileFacts facts_of(const struct stat *file) {
    return (FileFacts){file->st_mode, file->st_size, file->st_uid,
                       file->st_gid,  file->st_dev,  file->st_ino};
}

static bool is_absence(int number) {
    return number == ENOENT || number == ENOTDIR;
}

static int find(const char *verb, const char *path, int flags, FileFacts *facts) {
    struct stat file;
    *facts = (FileFacts){0};
    if (!path)
        return 0;
    if (fstatat(AT_FDCWD, path, &file, flags) == 0) {
        *facts = facts_of(&file);
        return 0;
    }
    const char *name = basename(path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!is_absence(errno) || stat(folder, &file) != 0)
        return is_absence(errno) ? 0 : console_cannot(verb, path);
    *facts = (FileFacts){.device = file.st_dev, .inode = file.st_ino, .name = name};
    return 0;
}

int file_facts_find(const char *verb, const char *path, FileFacts *facts) {
    return find(verb, path, 0, facts);
}

int file_facts_find_unfollowed(const char *verb, const char *path, FileFacts *facts) {
    return find(verb, path, AT_SYMLINK_NOFOLLOW, facts);
}

int file_facts_find_open(const char *verb, const char *name, int descriptor, FileFacts *facts) {
    struct stat file;
    bool found = fstat(descriptor, &file) == 0;
    *facts = found ? facts_of(&file) : (FileFacts){0};
    return found ? 0 : console_cannot(verb, name);
}

bool file_facts_same(const FileFacts *a, const FileFacts *b) {
    return a->device == b->device && a->inode == b->inode &&
           (a->name ? b->name && strcmp(a->name, b->name) == 0 : S_ISREG(a->mode));
}
