/* Fetches one file so that it appears whole and checked, or not at all. */
#pragma once

#include "base/report.h"
#include "runtime/hub/remote.h"

/* Bytes gather in `path`.incomplete, where a later call picks up. The caller holds the file's lock
 * and has just described it. `task` names it to the reporter. */
bool download_file(const Remote *remote, const char *url, const RemoteFile *file, const char *path,
                   const Reporter *reporter, const char *task, Error *error);
