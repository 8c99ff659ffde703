/* The directory of a zip as torch.save writes it: uncompressed, with no comment, zip64 at need.
 *
 * Debian 12's minizip (1.1) ignores zip64 offsets on 64-bit systems, so it cannot find entries past
 * 4 GiB, and NLLB's larger files have many. */
#pragma once

#include "runtime/checkpoint/extents.h"

/* Adds where each entry's data lies, named without the top folder. */
bool zip_list(const WeightFile *file, Extents *entries, Error *error);
