/* What there is to say of the whole plan, below its stages. */
#pragma once

#include "runtime/report/view.h"

enum { SUMMARY_LABEL_COLUMNS = 11 };

/* Lines of a label, padded to SUMMARY_LABEL_COLUMNS, and then at most `columns` of text. The caller
 * frees it. */
char *summary_write(const View *view, int columns, Error *error);
