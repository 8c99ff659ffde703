/* Users' text on its way into a terminal, JSON or XML. */
#pragma once

#include <stdbool.h>

/* Puts question marks over control characters, noncharacters and what is not UTF-8. True if there
 * were none. */
bool printable_mend(char *text);
