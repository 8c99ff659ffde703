/* The pipeline of M2M100 and Marian: SentencePiece splits the text, and vocab.json numbers the
 * pieces. Transformers has no fast form of it, and so ignores a tokenizer.json. */
#include <sys/param.h>
#include <unicode/uchar.h>

#include "runtime/tokenizer/internal.h"

enum { LONGEST_PIECE_BYTES = 24 }; /* that spelling out looks for */

/* The library takes quadratic time over a run of unknown characters, so longer words are cut. */
enum { LONGEST_WORD_BYTES = 8192 };

static bool parse_model(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error) {
    (void)sources;
    AUTO_BUFFER vetted = {0};
    if (!model_proto_vet(contents, &vetted, error))
        return false;
    SentencePiece **model =
        tokenizer->sentencepiece ? &tokenizer->target_sentencepiece : &tokenizer->sentencepiece;
    *model = sentencepiece_create(vetted.data, vetted.bytes, error);
    return *model != NULL;
}

bool tokenizer_open_targets(Tokenizer *tokenizer, Repository *repository, Error *error) {
    const char *file = tokenizer->class->target_model_file;
    return !file || tokenizer->target_sentencepiece ||
           sources_parse(&(Sources){repository}, file, parse_model, tokenizer, NULL, error);
}

static bool load(Tokenizer *tokenizer, Sources *sources, Error *error) {
    const json_t *config = sources->config;
    if (json_object_size(json_object_get(config, "sp_model_kwargs")) > 0)
        return error_set(error, STATUS_INVALID,
                         "tokenizer_config.json: sp_model_kwargs is unsupported");
    if (json_object_get(config, "language_codes") &&
        !json_member_is(config, "language_codes", "m2m100"))
        return error_set(error, STATUS_INVALID,
                         "tokenizer_config.json: language_codes must be \"m2m100\"");
    if (json_flag(config, "separate_vocabs"))
        return error_set(error, STATUS_INVALID,
                         "tokenizer_config.json: separate_vocabs is unsupported");
    tokenizer->clean_up_spaces = json_flag(config, "clean_up_tokenization_spaces");
    return sources_parse(sources, "vocab.json", parse_vocab_json, tokenizer, NULL, error) &&
           sources_parse(sources, tokenizer->class->model_file, parse_model, tokenizer, NULL,
                         error);
}

static bool may_stand_for_plain_text(const Tokenizer *tokenizer, int32_t id) {
    return id >= 0 && !tokenizer->special[id] &&
           !(tokenizer->class->leading_tag && is_tag(vocabulary_piece(&tokenizer->vocabulary, id)));
}

/* The longest piece of the vocabulary that `text` starts with, or -1 for its first character. */
static int32_t first_piece(const Tokenizer *tokenizer, Span text, size_t *bytes) {
    for (*bytes = MIN(text.bytes, LONGEST_PIECE_BYTES); *bytes > 0; --*bytes) {
        int32_t id = vocabulary_find(&tokenizer->vocabulary, span_slice(text, 0, *bytes));
        if (may_stand_for_plain_text(tokenizer, id))
            return id;
    }
    text_next(text, bytes);
    return -1;
}

/* The released vocab.json lacks some of SentencePiece's pieces, such as the first of "wouldn't". */
static bool spell_out(Encoding *encoding, Span text) {
    size_t first = encoding->tokens->count;
    for (size_t bytes; text.bytes > 0; text = span_slice(text, bytes, text.bytes)) {
        int32_t id = first_piece(encoding->tokenizer, text, &bytes);
        if (!(id < 0 ? encoding_push_unknown(encoding, span_slice(text, 0, bytes), first)
                     : token_list_push(encoding->tokens, id, encoding->error)))
            return false;
    }
    return true;
}

typedef struct {
    Encoding *encoding;
    bool after_cut; /* the mark that SentencePiece puts before the next piece is not wanted */
} Splitting;

static bool push_piece(void *user, const char *piece, size_t bytes) {
    Splitting *splitting = user;
    Encoding *encoding = splitting->encoding;
    bool unmarks = splitting->after_cut && span_starts_with((Span){piece, bytes}, SPACE_MARK);
    splitting->after_cut = false;
    if (unmarks)
        return spell_out(encoding, span_slice((Span){piece, bytes}, SPACE_MARK.bytes, bytes));
    const Tokenizer *tokenizer = encoding->tokenizer;
    int32_t id = vocabulary_find(&tokenizer->vocabulary, (Span){piece, bytes});
    if (encoding->plain && !may_stand_for_plain_text(tokenizer, id))
        return spell_out(encoding, (Span){piece, bytes});
    return token_list_push(encoding->tokens, id < 0 ? tokenizer->slot_ids[SLOT_UNK] : id,
                           encoding->error);
}

static size_t bytes_until_cut(Span text) {
    size_t at = 0;
    for (size_t word = 0; at < text.bytes && at - word < LONGEST_WORD_BYTES;)
        if (text_next(text, &at) == ' ')
            word = at;
    return at;
}

static bool encode(Encoding *encoding, Span text) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    const SentencePiece *model = encoding->is_target && tokenizer->target_sentencepiece
                                     ? tokenizer->target_sentencepiece
                                     : tokenizer->sentencepiece;
    for (size_t begin = 0, end; begin < text.bytes; begin = end) {
        end = begin + bytes_until_cut(span_slice(text, begin, text.bytes));
        Splitting splitting = {encoding, begin > 0 && !u_isUWhiteSpace(text_before(text, begin)) &&
                                             !u_isUWhiteSpace(text_after(text, begin))};
        if (!sentencepiece_split(model, text.data + begin, end - begin, push_piece, &splitting,
                                 encoding->error))
            return false;
    }
    return true;
}

typedef struct {
    const Span *pieces;
    Buffer *text;
    Error *error;
} Joining;

static const char *give_piece(const void *user, size_t index, size_t *bytes) {
    const Joining *joining = user;
    *bytes = joining->pieces[index].bytes;
    return joining->pieces[index].data;
}

/* SentencePiece leaves the mark in pieces that it does not know, such as Marian's target side. */
static bool keep_stripped(void *user, const char *text, size_t bytes) {
    Joining *joining = user;
    AUTO_BUFFER spaced = {0};
    return buffer_append_replacing(&spaced, (Span){text, bytes}, SPACE_MARK, span_of(" "),
                                   joining->error) &&
           buffer_append(joining->text, text_strip_left(text_strip_right(buffer_span(&spaced))),
                         joining->error);
}

static bool decode(const Tokenizer *tokenizer, const Span *pieces, size_t count, Buffer *text,
                   Error *error) {
    Joining joining = {pieces, text, error};
    return sentencepiece_join(tokenizer->sentencepiece, give_piece, count, keep_stripped, &joining,
                              error);
}

const Pipeline SENTENCEPIECE_PIPELINE = {NULL, load, encode, decode};
