/* GPT-2's pipeline: words by character class, then merges over their bytes. */
#include <unicode/uchar.h>

#include "runtime/tokenizer/internal.h"

/* In pieces, printable Latin-1 bytes stand for themselves. The others take the code points from
 * U+0100 on, in order. */
static int byte_of(UChar32 code) {
    if ((code > ' ' && code < 0x7f) || (code > 0xa0 && code <= 0xff && code != 0xad))
        return code;
    if (code >= 0x100 && code <= 0x120)
        return code - 0x100;
    if (code >= 0x121 && code <= 0x142)
        return code - 0x121 + 0x7f;
    return code == 0x143 ? 0xad : -1;
}

static void find_byte_ids(Tokenizer *tokenizer) {
    for (UChar32 code = 0; code <= 0x143; code++) {
        uint8_t piece[U8_MAX_LENGTH];
        size_t bytes = 0;
        U8_APPEND_UNSAFE(piece, bytes, code);
        if (byte_of(code) >= 0)
            tokenizer->byte_ids[byte_of(code)] =
                vocabulary_find(&tokenizer->vocabulary, (Span){(char *)piece, bytes});
    }
}

static bool load_old_files(Tokenizer *tokenizer, Sources *sources, Error *error) {
    if (tokenizer->input->count == 1 && (json_flag(sources->config, "add_bos_token") ||
                                         json_flag(sources->config, "add_eos_token")))
        return error_set(error, STATUS_INVALID,
                         "tokenizer_config.json: add_bos_token and add_eos_token are unsupported");
    return sources_parse(sources, "vocab.json", parse_vocab_json, tokenizer, NULL, error) &&
           sources_parse(sources, "merges.txt", parse_merges_txt, tokenizer, NULL, error);
}

static bool load(Tokenizer *tokenizer, Sources *sources, Error *error) {
    bool found;
    if (!sources_parse(sources, "tokenizer.json", parse_tokenizer_json, tokenizer, &found, error) ||
        (!found && !load_old_files(tokenizer, sources, error)))
        return false;
    tokenizer->add_prefix_space = json_flag(sources->config, "add_prefix_space");
    find_byte_ids(tokenizer);
    return bpe_index(&tokenizer->bpe, error);
}

typedef enum { LETTER, NUMBER, SPACE, OTHER } Kind;

static Kind next_kind(Span text, size_t *at) {
    UChar32 code = text_next(text, at);
    uint32_t category = U_GET_GC_MASK(code);
    if (category & (U_GC_L_MASK | U_GC_N_MASK))
        return category & U_GC_L_MASK ? LETTER : NUMBER;
    return u_isUWhiteSpace(code) ? SPACE : OTHER;
}

/* The length of the first match of GPT-2's pattern, found without backtracking:
 * 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
static size_t first_word_bytes(Span text) {
    static const char *const CONTRACTIONS[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; text.data[0] == '\'' && i < COUNT_OF(CONTRACTIONS); i++)
        if (span_starts_with(text, span_of(CONTRACTIONS[i])))
            return strlen(CONTRACTIONS[i]);
    size_t last = text.data[0] == ' ' && text.bytes > 1, end = last;
    Kind kind = next_kind(text, &end);
    for (size_t at = end; at < text.bytes && next_kind(text, &at) == kind; end = at)
        last = end;
    /* White space leaves its last character to the word that follows. */
    return kind == SPACE && end < text.bytes && last > 0 ? last : end;
}

static bool encode_word(Encoding *encoding, Span word) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    size_t first = encoding->tokens->count;
    for (size_t i = 0; i < word.bytes; i++) {
        int32_t id = tokenizer->byte_ids[(uint8_t)word.data[i]];
        if (id >= 0 && !token_list_push(encoding->tokens, id, encoding->error))
            return false;
    }
    return bpe_merge_word(&tokenizer->bpe, &encoding->scratch, encoding->tokens, first,
                          encoding->error);
}

static bool encode(Encoding *encoding, Span text) {
    if (encoding->tokenizer->add_prefix_space && text.data[0] != ' ') {
        encoding->spaced.bytes = 0;
        if (!buffer_append(&encoding->spaced, span_of(" "), encoding->error) ||
            !buffer_append(&encoding->spaced, text, encoding->error))
            return false;
        text = buffer_span(&encoding->spaced);
    }
    while (text.bytes > 0) {
        size_t bytes = first_word_bytes(text);
        if (!encode_word(encoding, span_slice(text, 0, bytes)))
            return false;
        text = span_slice(text, bytes, text.bytes);
    }
    return true;
}

static bool append_bytes(Buffer *text, Span piece, Error *error) {
    size_t begin = text->bytes;
    for (size_t at = 0; at < piece.bytes;) {
        int byte = byte_of(text_next(piece, &at));
        if (byte < 0) { /* an added token, which is plain text */
            text->bytes = begin;
            return buffer_append(text, piece, error);
        }
        if (!buffer_append(text, (Span){&(char){byte}, 1}, error))
            return false;
    }
    return true;
}

static bool decode(const Tokenizer *tokenizer, const Span *pieces, size_t count, Buffer *text,
                   Error *error) {
    (void)tokenizer;
    for (size_t i = 0; i < count; i++)
        if (!append_bytes(text, pieces[i], error))
            return false;
    return true;
}

const Pipeline BYTE_LEVEL_PIPELINE = {load, encode, decode};
