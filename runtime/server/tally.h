/* Counts of answered requests. Thread-safe. */
#pragma once

#include "runtime/server/routes.h"

/* As nginx has it, for a request whose peer left before the reply. */
enum { STATUS_PEER_LEFT = 499 };

typedef struct Tally Tally;

/* NULL if memory ran out. Release it with free. */
Tally *tally_create(void);

/* `route` is NULL for a path that has none. */
void tally_add(Tally *tally, const Route *route, unsigned status, double seconds);
const char *tally_label(const Route *route);

/* In Prometheus's text format. */
void tally_write(Tally *tally, Buffer *out);
void tally_write_heading(Buffer *out, const char *name, const char *type, const char *help);
