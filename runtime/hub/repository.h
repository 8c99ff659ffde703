/* A model's files: a folder, or a hub id served from the Hugging Face cache. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/report.h"

typedef struct Repository Repository;

/* `model` is a folder if one exists by that name, else a hub id. The reporter is copied and may be
 * NULL. One thread at a time uses a repository. */
Repository *repository_open(const char *model, const Reporter *reporter, Error *error);
void repository_close(Repository *repository);

/* If the repository is a PEFT adapter, opens its base too. From then on repository_find() gives the
 * base's files, but for the adapter's own and those of its tokenizer, if it has one. */
bool repository_follow_adapter(Repository *repository, const Reporter *reporter, Error *error);
/* The repository itself, and a NULL config, unless it is an adapter that has been followed. */
Repository *repository_base(Repository *repository);
const json_t *repository_adapter_config(const Repository *repository);

/* NULL for a folder. */
const char *repository_commit(const Repository *repository);

/* All that the tokenizers of the supported families may have, here or in Transformers. Ends with
 * NULL. */
extern const char *const repository_tokenizer_files[];

/* As the user gave it, for messages. */
const char *repository_name(const Repository *repository);

/* The local path of a file, downloaded if need be; the caller frees it. A file that the model does
 * not have gives true and a NULL path. All of a hub model's files come from one commit. If neither
 * the cache nor the hub can say whether a file exists, that is an error, except under
 * HF_HUB_OFFLINE, where an uncached file counts as absent, as it does in Transformers, unless it
 * holds settings and the cache lists it. */
bool repository_find(Repository *repository, const char *file, char **path, Error *error);

/* Whether `file` is a plain name that stays inside a folder, as repository_find() requires. */
bool repository_is_file_name(const char *file);

/* Text to append to a message about a missing file: empty, or why the search may be incomplete. */
const char *repository_absence_note(const Repository *repository);
