#include "base/suggest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { COMPARED_BYTES = 64 };

static int edit_distance(const char *a, const char *b) {
    int a_length = (int)strnlen(a, COMPARED_BYTES), b_length = (int)strnlen(b, COMPARED_BYTES);
    int row[COMPARED_BYTES + 1];
    for (int j = 0; j <= COMPARED_BYTES; j++)
        row[j] = j;
    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = MIN(diagonal + differs, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_length];
}

void suggest_offer(Suggestion *suggestion, const char *name) {
    int distance = edit_distance(suggestion->typed, name);
    /* People abbreviate more often than they mistype: "fra" means "fra_Latn". */
    size_t typed_bytes = strlen(suggestion->typed);
    if (typed_bytes >= 2 && strncasecmp(suggestion->typed, name, typed_bytes) == 0)
        distance = MIN(distance, 1);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}
