#pragma once

#include <stdio.h>

/* Like open_memstream, which drops text without a sign when it cannot grow. Here fclose then fails
 * and leaves `text` NULL, so no write needs a check. Else the caller frees the text after fclose.
 */
FILE *text_stream_open(char **text, size_t *size_bytes);
