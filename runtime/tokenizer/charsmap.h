/* SentencePiece's precompiled normalisation rules, applied the way Transformers' fast tokenizers
 * apply them: by grapheme cluster, which is not always what SentencePiece itself does. */
#pragma once

#include "runtime/tokenizer/text.h"

/* Starts zeroed, which changes no text. */
typedef struct {
    uint32_t *units; /* a Darts double-array trie, whose values are offsets in `replacements` */
    size_t unit_count;
    Buffer replacements; /* each ends with NUL */
} Charsmap;

/* `blob` is the trie's size as 32 bits, the trie, then the replacements. It is copied, and all of
 * it is checked. The free is due even if this fails. */
bool charsmap_load(Charsmap *charsmap, Span blob, Error *error);
void charsmap_free(Charsmap *charsmap);

/* Replaces the contents of `normalized`. */
bool charsmap_normalize(const Charsmap *charsmap, Span text, Buffer *normalized, Error *error);
