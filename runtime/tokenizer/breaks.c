/* Idle iterators are kept, and not one to clone, since ubrk_clone crashes if memory is short. */
#include "runtime/tokenizer/breaks.h"

#include "runtime/tokenizer/icu.h"

enum { MOST_IDLE = 16 };

static UBreakIterator *_Atomic idle[UBRK_SENTENCE + 1][MOST_IDLE];

/* One that has failed is not used again. */
static bool check(Breaks *breaks, UErrorCode status, Error *error) {
    if (icu_check(status, error))
        return true;
    ubrk_close(breaks->iterator);
    breaks->iterator = NULL;
    return false;
}

bool breaks_open(Breaks *breaks, UBreakIteratorType type, Span text, Error *error) {
    *breaks = (Breaks){.type = type};
    for (size_t i = 0; !breaks->iterator && i < MOST_IDLE; i++)
        breaks->iterator = atomic_exchange(&idle[type][i], NULL);
    UErrorCode status = icu_start();
    if (!breaks->iterator)
        breaks->iterator = ubrk_open(type, "", NULL, 0, &status);
    UText source = UTEXT_INITIALIZER;
    utext_openUTF8(&source, text.data, (int64_t)text.bytes, &status);
    if (U_SUCCESS(status))
        ubrk_setUText(breaks->iterator, &source, &status); /* which keeps its own UText */
    utext_close(&source);
    return check(breaks, status, error);
}

void breaks_close(Breaks *breaks) {
    for (size_t i = 0; breaks->iterator && i < MOST_IDLE; i++)
        breaks->iterator = atomic_exchange(&idle[breaks->type][i], breaks->iterator);
    ubrk_close(breaks->iterator);
}

bool breaks_next(Breaks *breaks, size_t *at, Error *error) {
    UErrorCode status = icu_start();
    int32_t next = ubrk_next(breaks->iterator);
    *at = next;
    return check(breaks, next == UBRK_DONE ? U_INVALID_STATE_ERROR : status, error);
}
