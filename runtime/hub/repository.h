/* A model's files: a folder, or a hub id served from the Hugging Face cache. */
#pragma once

#include "base/error.h"
#include "base/report.h"

typedef struct Repository Repository;

/* `model` is a folder if one exists by that name, else a hub id. The reporter is copied. One thread
 * at a time uses a repository. */
Repository *repository_open(const char *model, const Reporter *reporter, Error *error);
void repository_close(Repository *repository);

/* As the user gave it, for messages. */
const char *repository_name(const Repository *repository);

/* The local path of a file, downloaded if need be; the caller frees it. A file that the model does
 * not have gives true and a NULL path. */
bool repository_find(Repository *repository, const char *file, char **path, Error *error);

/* Whether `file` is a plain name that stays inside a folder, as repository_find() requires. */
bool repository_is_file_name(const char *file);

/* Text to append to a message about a missing file: empty, or why the search may be incomplete. */
const char *repository_absence_note(const Repository *repository);
