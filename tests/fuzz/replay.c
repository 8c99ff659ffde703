/* Runs a fuzz target on each file of a corpus. A file's name starts with "good-" or "bad-", which
 * is what the parser must make of it. Cuts of it must end in some verdict too. */
#include <assert.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

enum { MOST_BYTES = 1 << 16, CUTS = 16 };

/* From a block of exactly that size, so that ASan sees a read past its end. */
static bool accepts_start(const uint8_t *bytes, size_t size) {
    uint8_t *copy = malloc(size ? size : 1);
    assert(copy);
    bool accepted = fuzz_accepts(memcpy(copy, bytes, size), size);
    free(copy);
    return accepted;
}

static bool replay(const char *path) {
    static uint8_t bytes[MOST_BYTES];
    FILE *file = fopen(path, "re");
    assert(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    assert(feof(file) && "corpus files are small");
    fclose(file);
    fprintf(stderr, "%s\n", path);
    for (size_t cut = 0; cut < CUTS; cut++)
        accepts_start(bytes, size * cut / CUTS);
    const char *verdict = accepts_start(bytes, size) ? "good-" : "bad-";
    if (strncmp(basename(path), verdict, strlen(verdict)) == 0)
        return true;
    fprintf(stderr, "FAILED: the parser takes that for a %s file\n", verdict);
    return false;
}

int main(int count, char **patterns) {
    glob_t found;
    if (count != 2 || glob(patterns[1], 0, NULL, &found) != 0)
        return EXIT_FAILURE;
    bool passed = true;
    for (size_t i = 0; i < found.gl_pathc; i++)
        passed &= replay(found.gl_pathv[i]);
    globfree(&found);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
