/* Text to token ids and back, as Transformers does it. An open tokenizer is thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/json.h"
#include "runtime/hub/repository.h"

typedef struct Tokenizer Tokenizer;

/* The caller frees `ids`. */
typedef struct {
    int32_t *ids;
    size_t count, capacity;
} TokenList;

bool token_list_push(TokenList *tokens, int32_t id, Error *error);

/* `default_class` is the Transformers class to assume when the files name none, such as
 * "BartTokenizer". NULL leaves it to the files that are there. */
Tokenizer *tokenizer_open(Repository *repository, const char *default_class, Error *error);
void tokenizer_close(Tokenizer *tokenizer);

/* Reads what only the encoding of targets needs. Due before other threads use the tokenizer. */
bool tokenizer_open_targets(Tokenizer *tokenizer, Repository *repository, Error *error);

/* Lists of languages are searched from end to end, so a longer one is an error. */
bool tokenizer_check_language_count(size_t count, Error *error);

/* Whether inputs carry a language code. */
bool tokenizer_has_languages(const Tokenizer *tokenizer);

/* The token of a language code. An unknown code is an error that names the nearest one. */
bool tokenizer_language(const Tokenizer *tokenizer, const char *code, int32_t *id, Error *error);

/* The languages in the checkpoint's order. A code lasts as long as the tokenizer. */
size_t tokenizer_language_count(const Tokenizer *tokenizer);
const char *tokenizer_language_at(const Tokenizer *tokenizer, size_t index, int32_t *id);

/* The token that stands for whatever the vocabulary lacks, or -1 if it spells text in bytes. */
int32_t tokenizer_unknown_token(const Tokenizer *tokenizer);

/* The token whose piece is exactly this text, or -1. */
int32_t tokenizer_find_token(const Tokenizer *tokenizer, const char *piece, size_t bytes);

/* Ids are below this count. A piece is spelled as in the vocabulary, is not NUL-ended and lasts as
 * long as the tokenizer; an id without a token has no bytes. */
size_t tokenizer_token_count(const Tokenizer *tokenizer);
const char *tokenizer_piece(const Tokenizer *tokenizer, int32_t id, size_t *bytes);

/* tokenizer_config.json, borrowed; its numbers are all reals. Where the checkpoint has
 * special_tokens_map.json or chat_template.jinja, they are folded in as Transformers does it. */
const json_t *tokenizer_config(const Tokenizer *tokenizer);

typedef struct {
    const char *text;
    size_t bytes;
    /* For text that people wrote: what looks like a special token is spelled out, and punctuation
     * takes the form that the model was trained on. */
    bool plain;
} InputPart;

typedef struct {
    const InputPart *parts;
    size_t part_count;
    int32_t language;   /* from tokenizer_language, or -1 for the tokenizer's default */
    bool bare;          /* without the tokens that the class puts around a text */
    TokenList *unknown; /* takes the code points that the vocabulary lacks; may be NULL */
    bool is_target;     /* of training, after tokenizer_open_targets */
} TokenizerInput;

/* Appends the model's input for the parts as one text, so a word may span two of them. A special
 * token counts only if none of it is in a plain part. Text that is not UTF-8, or is over 64 MiB, is
 * an error. */
bool tokenizer_encode_input(const Tokenizer *tokenizer, const TokenizerInput *input,
                            TokenList *tokens, Error *error);

/* Valid UTF-8 without special tokens, NUL-ended; the caller frees it. Ids that have no token are
 * skipped. The text may itself hold NUL, so its length comes back too. */
char *tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count,
                       size_t *text_bytes, Error *error);

/* How much of a decoded text stays as it is, whatever tokens follow. */
size_t tokenizer_settled_bytes(const Tokenizer *tokenizer, const char *text, size_t bytes);

/* An upper estimate of the peak memory of opening and holding a tokenizer of this size. */
size_t tokenizer_host_bytes(int vocabulary);
