/* Reads vocabularies and merges: tokenizer.json, and the older vocab.json and merges.txt. */
#include "runtime/tokenizer/internal.h"
#include "runtime/tokenizer/json_cursor.h"

typedef struct {
    Tokenizer *tokenizer;
    json_t *root, *model;    /* everything but the two tables */
    JsonCursor early_merges; /* where they start, if they came before the vocabulary */
    Buffer piece;
} Reader;

static bool visit_token(JsonCursor *cursor, Span key, void *vocabulary) {
    int64_t id;
    return json_cursor_count(cursor, &id) && vocabulary_add(vocabulary, key, id, cursor->error);
}

static bool visit_scored_piece(JsonCursor *cursor, Span key, void *user) {
    (void)key;
    Reader *reader = user;
    Tokenizer *tokenizer = reader->tokenizer;
    reader->piece.bytes = 0;
    double score = 0;
    return json_cursor_expect(cursor, '[') && json_cursor_string(cursor, &reader->piece) &&
           json_cursor_expect(cursor, ',') && json_cursor_number(cursor, &score) &&
           json_cursor_expect(cursor, ']') &&
           unigram_add(&tokenizer->unigram, &tokenizer->vocabulary, buffer_span(&reader->piece),
                       score, cursor->error);
}

/* Turns "left right" into "leftright". */
static bool join_halves(Buffer *piece, size_t *left_bytes, Error *error) {
    Span text = buffer_span(piece);
    const char *space = memchr(text.data, ' ', text.bytes);
    if (!space)
        return error_set(error, STATUS_INVALID, "merge \"%.*s\" must be two tokens and a space",
                         SPAN_SHOWN(text));
    *left_bytes = space - text.data;
    memmove(piece->data + *left_bytes, space + 1, --piece->bytes - *left_bytes);
    return true;
}

static bool read_merge(JsonCursor *cursor, Buffer *piece, size_t *left_bytes) {
    piece->bytes = 0;
    if (json_cursor_peek(cursor) == '"')
        return json_cursor_string(cursor, piece) && join_halves(piece, left_bytes, cursor->error);
    if (!json_cursor_expect(cursor, '[') || !json_cursor_string(cursor, piece))
        return false;
    *left_bytes = piece->bytes;
    return json_cursor_expect(cursor, ',') && json_cursor_string(cursor, piece) &&
           json_cursor_expect(cursor, ']');
}

static bool visit_merge(JsonCursor *cursor, Span key, void *user) {
    (void)key;
    Reader *reader = user;
    Tokenizer *tokenizer = reader->tokenizer;
    size_t left_bytes;
    if (!read_merge(cursor, &reader->piece, &left_bytes))
        return false;
    return tokenizer->vocabulary.id_count == 0 ||
           bpe_add(&tokenizer->bpe, &tokenizer->vocabulary, buffer_span(&reader->piece), left_bytes,
                   cursor->error);
}

static bool keep_member(JsonCursor *cursor, Span key, json_t *object) {
    json_t *value = json_cursor_value(cursor);
    return value && (json_object_setn_new(object, key.data, key.bytes, value) == 0 ||
                     memory_exhausted(cursor->error));
}

static bool visit_model(JsonCursor *cursor, Span key, void *user) {
    Reader *reader = user;
    Vocabulary *vocabulary = &reader->tokenizer->vocabulary;
    const TokenizerClass *class = reader->tokenizer->class;
    if (span_equal(key, span_of("vocab")))
        return class->pipeline == &UNIGRAM_PIPELINE
                   ? json_cursor_visit(cursor, '[', visit_scored_piece, reader)
                   : json_cursor_visit(cursor, '{', visit_token, vocabulary);
    if (span_equal(key, span_of("merges"))) {
        if (vocabulary->id_count == 0)
            reader->early_merges = *cursor;
        return json_cursor_visit(cursor, '[', visit_merge, reader);
    }
    /* At once, so that another kind of model is refused by name and not by the shape of its tables.
     */
    return keep_member(cursor, key, reader->model) &&
           components_check_model(class, reader->model, cursor->error);
}

static bool visit_root(JsonCursor *cursor, Span key, void *user) {
    Reader *reader = user;
    if (span_equal(key, span_of("model")))
        return json_cursor_visit(cursor, '{', visit_model, reader);
    return keep_member(cursor, key, reader->root);
}

static bool check_not_empty(const Vocabulary *vocabulary, Error *error) {
    return vocabulary->id_count > 0 ||
           error_set(error, STATUS_INVALID, "the vocabulary is missing or empty");
}

bool parse_tokenizer_json(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error) {
    json_auto_t *root = memory_checked(json_object(), error);
    json_auto_t *model = memory_checked(json_object(), error);
    Reader reader = {tokenizer, root, model};
    bool ok = root && model && json_visit_document(contents, visit_root, &reader, error) &&
              check_not_empty(&tokenizer->vocabulary, error) &&
              (reader.early_merges.at == 0 ||
               json_cursor_visit(&reader.early_merges, '[', visit_merge, &reader)) &&
              components_load(tokenizer, root, model, error);
    buffer_free(&reader.piece);
    sources->added_tokens = json_incref(json_object_get(root, "added_tokens"));
    return ok;
}

bool parse_vocab_json(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error) {
    (void)sources;
    return json_visit_document(contents, visit_token, &tokenizer->vocabulary, error) &&
           check_not_empty(&tokenizer->vocabulary, error);
}

bool parse_merges_txt(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error) {
    (void)sources;
    AUTO_BUFFER piece = {0};
    for (size_t at = 0, number = 1; at < contents.bytes; number++) {
        const char *newline = memchr(contents.data + at, '\n', contents.bytes - at);
        Span line =
            span_slice(contents, at, newline ? (size_t)(newline - contents.data) : contents.bytes);
        at += line.bytes + 1;
        line = text_strip_right(line);
        if (line.bytes == 0 || span_starts_with(line, span_of("#version")))
            continue;
        size_t left_bytes;
        piece.bytes = 0;
        if (!buffer_append(&piece, line, error) || !join_halves(&piece, &left_bytes, error) ||
            !bpe_add(&tokenizer->bpe, &tokenizer->vocabulary, buffer_span(&piece), left_bytes,
                     error))
            return error_wrap(error, "line %zu", number);
    }
    return tokenizer->bpe.count > 0 ||
           error_set(error, STATUS_INVALID, "it has no merges, or no line feeds between them");
}
