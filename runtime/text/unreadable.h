/* The characters of a text that the model has no token for, and what can be saved of them. */
#pragma once

#include "runtime/tokenizer/text.h"

/* Starts zeroed. */
typedef struct {
    TokenList codes; /* for the warning, as the tokenizer lists them; they may be taken back */
    uint8_t *marks;  /* a bit for each code point that is known to be one */
} Unreadable;

void unreadable_free(Unreadable *unreadable);

/* Marks the codes from `first` on. The next two go by the marks, and need this call first. */
bool unreadable_mark(Unreadable *unreadable, size_t first, Error *error);

/* Without the emoji at either end, where the model would lose one. */
Span unreadable_trim(const Unreadable *unreadable, Span text);

bool unreadable_has_every_letter(const Unreadable *unreadable, Span text);

/* Names the first few codes, of which there must be some, and uses up the marks. The caller frees
 * the text. */
char *unreadable_list(Unreadable *unreadable, Error *error);
