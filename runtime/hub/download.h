/* Fetches one file so that it appears whole and checked, or not at all. */
#pragma once

#include "base/report.h"
#include "runtime/hub/remote.h"

/* Whether there is a file of its size at the path. */
bool download_is_whole(const char *path, const RemoteFile *file);

/* Bytes gather in `path`.incomplete, where a later call picks up. The caller has just described the
 * file. `task` names it to the reporter.
 *
 * Where locks do not work, others may be writing there too. So bytes go to their own offsets, and
 * none is ever cut off: what this call has checked stays as it is. */
bool download_file(const Remote *remote, const char *url, const RemoteFile *file, const char *path,
                   const Reporter *reporter, const char *task, Error *error);
