/* Scratch model folders, put together from the fixtures' files. Failures fail the test. */
#pragma once

#include "base/json.h"
#include "runtime/tokenizer/tokenizer.h"

/* Checked fixtures for a test case: each test starts with an empty folder. */
void folder_create(void);
void folder_remove(void);

/* `fixture_file` is relative to tests/fixtures, and keeps its base name. */
void folder_copy(const char *fixture_file);
void folder_write(const char *name, const char *contents, size_t bytes);
void folder_write_json(const char *name, const json_t *value, size_t dump_flags);
void folder_make_pipe(const char *name);

Tokenizer *folder_open(const char *default_class, Error *error);

/* The caller owns what these return. */
char *fixture_bytes(const char *fixture_file, size_t *bytes);
json_t *fixture_json(const char *fixture_file);
Tokenizer *fixture_open(const char *family, const char *default_class);

/* tokenizer_encode_input for a single part. */
static inline bool encode_raw(const Tokenizer *tokenizer, const char *text, size_t bytes,
                              int32_t language, TokenList *tokens, Error *error) {
    TokenizerInput input = {&(InputPart){text, bytes}, 1, language};
    return tokenizer_encode_input(tokenizer, &input, tokens, error);
}

static inline bool encode_plain(const Tokenizer *tokenizer, const char *text, size_t bytes,
                                int32_t language, TokenList *tokens, TokenList *unknown,
                                Error *error) {
    TokenizerInput input = {&(InputPart){text, bytes, .plain = true}, 1, language,
                            .unknown = unknown};
    return tokenizer_encode_input(tokenizer, &input, tokens, error);
}
