/* Whether a file is there, and whether two names mean one file. Nothing is overwritten on a guess,
 * so a failure to find out is an error and never passes for a missing file. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Zero is no file at all. */
typedef struct {
    mode_t mode; /* 0 unless it is there */
    off_t bytes;
    uid_t owner;
    gid_t group;
    dev_t device; /* one that is not yet there has its folder's device and inode, and a name */
    ino_t inode;
    const char *name; /* points into the path */
} FileFacts;

/* These return an exit status, and have said "cannot VERB" and why if that is not 0. The path may
 * be NULL. The first follows links. */
int file_facts_find(const char *verb, const char *path, FileFacts *facts);
int file_facts_find_unfollowed(const char *verb, const char *path, FileFacts *facts);
int file_facts_find_open(const char *verb, const char *name, int descriptor, FileFacts *facts);

/* Whether both are one regular file, or will be. */
bool file_facts_same(const FileFacts *a, const FileFacts *b);
