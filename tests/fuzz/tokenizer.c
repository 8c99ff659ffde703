/* A tokenizer's folder, and all that is then done with it. The input is the folder's files, each
 * after a line "@NAME". What comes before the first is the text to encode. */
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/text/chat.h"
#include "runtime/text/directions.h"
#include "runtime/tokenizer/text.h"
#include "tests/fuzz/fuzz.h"

static const char *const FILES[] = {"tokenizer.json",
                                    "tokenizer_config.json",
                                    "config.json",
                                    "vocab.json",
                                    "merges.txt",
                                    "added_tokens.json",
                                    "special_tokens_map.json",
                                    "chat_template.jinja",
                                    "spiece.model",
                                    "sentencepiece.bpe.model",
                                    "source.spm"};

static Error error;

static Span until_next_file(Span input) {
    const char *end = memmem(input.data, input.bytes, "\n@", 2);
    return span_slice(input, 0, end ? (size_t)(end - input.data) : input.bytes);
}

static void write_files(Span input) {
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        char heading[40], path[128];
        size_t bytes = snprintf(heading, sizeof heading, "\n@%s\n", FILES[i]);
        snprintf(path, sizeof path, "%s/%s", fuzz_folder(), FILES[i]);
        const char *found = memmem(input.data, input.bytes, heading, bytes);
        if (!found) {
            unlink(path);
            continue;
        }
        Span file = until_next_file(span_slice(input, found - input.data + bytes, input.bytes));
        fuzz_write(FILES[i], file.data, file.bytes);
    }
}

static void check_decoding(const Tokenizer *tokenizer, const int32_t *ids, size_t count) {
    size_t bytes;
    AUTO_FREE char *text = tokenizer_decode(tokenizer, ids, count, &bytes, &error);
    if (!text) {
        fuzz_refused(error.message);
        return;
    }
    assert(text_valid_bytes((Span){text, bytes}) == bytes && !text[bytes]);
    assert(tokenizer_settled_bytes(tokenizer, text, bytes) <= bytes);
}

static void check_tokens(const Tokenizer *tokenizer, bool encoded, TokenList *tokens) {
    if (!encoded)
        fuzz_refused(error.message);
    for (size_t i = 0, bytes; i < tokens->count; i++) {
        tokenizer_piece(tokenizer, tokens->ids[i], &bytes);
        assert(bytes > 0);
    }
    check_decoding(tokenizer, tokens->ids, tokens->count);
    tokens->count = 0;
}

static void use_text(const Tokenizer *tokenizer, Span text) {
    static const int32_t ANY_IDS[] = {-1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 20, 100, INT32_MAX};
    check_decoding(tokenizer, ANY_IDS, COUNT_OF(ANY_IDS));
    TokenList tokens = {0}, unknown = {0};
    InputPart parts[] = {{text.data, text.bytes}, {text.data, text.bytes, .plain = true}};
    for (size_t count = 1; count <= COUNT_OF(parts); count++) {
        TokenizerInput input = {parts, count, -1, .unknown = &unknown};
        check_tokens(tokenizer, tokenizer_encode_input(tokenizer, &input, &tokens, &error),
                     &tokens);
    }
    for (size_t i = 0; i < unknown.count; i++)
        assert(unknown.ids[i] >= 0 && unknown.ids[i] <= 0x10FFFF);
    Chat chat = {0};
    assert(chat_read(&chat, tokenizer, &error));
    Conversation conversation = {&(LayerspanMessage){"user", {text.data, text.bytes}}, 1};
    check_tokens(tokenizer, chat_encode(&chat, tokenizer, &conversation, &tokens, &error), &tokens);
    chat_release(&chat);
    free(tokens.ids);
    free(unknown.ids);
}

/* Naming a language takes ICU some time, so long lists are only read. */
static void use_directions(const Directions *directions) {
    const LanguageList *list = &directions->languages;
    if (list->count == 0 || list->count > 8)
        return;
    AUTO_FREE LayerspanLanguage *described = languages_describe(list, &error);
    assert(described);
    Direction direction = {0};
    if (!directions_choose(directions, SIDE_TARGET, "fr", &direction, &error) ||
        !directions_choose(directions, SIDE_SOURCE, "en", &direction, &error) ||
        !directions_complete(directions, &direction, &error) ||
        !directions_check(directions, &direction, &error))
        fuzz_refused(error.message);
}

/* tokenizer_config.json stands for config.json here too. */
static bool use_languages(const Tokenizer *tokenizer) {
    Directions directions = {0};
    DirectionClues clues = {"model", tokenizer_config(tokenizer), tokenizer, -1};
    bool ok = directions_read(&directions, &clues, &error);
    if (ok)
        use_directions(&directions);
    directions_release(&directions);
    return ok;
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    Span input = {(const char *)bytes, size};
    write_files(input);
    Repository *repository = repository_open(fuzz_folder(), NULL, &error);
    assert(repository);
    Tokenizer *tokenizer = tokenizer_open(repository, NULL, &error);
    repository_close(repository);
    bool ok = tokenizer && use_languages(tokenizer);
    if (ok)
        use_text(tokenizer, until_next_file(input));
    tokenizer_close(tokenizer);
    return ok || fuzz_refused(error.message);
}
