/* Finds the valid name nearest to a mistyped one, for error messages. */
#pragma once

typedef struct {
    const char *typed;
    const char *nearest; /* NULL until a name has been offered */
    int distance;
} Suggestion;

/* Keeps `name` if it is nearer to `typed` than those offered before. Case is ignored. */
void suggest_offer(Suggestion *suggestion, const char *name);
