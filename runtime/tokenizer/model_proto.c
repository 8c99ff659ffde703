/* Reads a SentencePiece model into the tables that tokenizer.json would give. Transformers
 * does the same, and libsentencepiece neither splits text that way nor hands out the charsmap. The
 * field numbers are those of sentencepiece_model.proto. */
#include "runtime/tokenizer/internal.h"
#include "runtime/tokenizer/protobuf.h"

enum { MODEL_PIECE = 1, MODEL_TRAINER, MODEL_NORMALIZER, MODEL_SELF_TEST, MODEL_DENORMALIZER };
enum { PIECE_TEXT = 1, PIECE_SCORE, PIECE_TYPE };
enum { TRAINER_MODEL_TYPE = 3, TRAINER_UNKNOWN_TEXT = 44 };
enum { NORMALIZER_CHARSMAP = 2 };
enum { TYPE_NORMAL = 1, TYPE_UNKNOWN, TYPE_CONTROL, TYPE_USER_DEFINED };
enum { MODEL_TYPE_UNIGRAM = 1, MODEL_TYPE_BPE };

/* libsentencepiece has room for so many that match at one place, and does not check. */
enum { MOST_USER_PIECE_BYTES = 64 };

enum { MOST_CONTROL_PIECES = 1 << 16 };

typedef struct {
    Span text;
    float score;
    uint32_t type;
} ModelPiece;

static bool read_piece(Span message, ModelPiece *piece, Error *error) {
    Field text = {.contents = span_of("")}, type = {.value = TYPE_NORMAL}, score = {0};
    if (!protobuf_find(message, PIECE_TEXT, &text, error) ||
        !protobuf_find(message, PIECE_SCORE, &score, error) ||
        !protobuf_find(message, PIECE_TYPE, &type, error))
        return false;
    *piece = (ModelPiece){text.contents, .type = type.value};
    if (score.contents.bytes == sizeof piece->score)
        memcpy(&piece->score, score.contents.data, sizeof piece->score);
    return vocabulary_check_piece(piece->text, error);
}

/* A field of one of the model's parts. */
static bool read_setting(Span model, uint32_t part, uint32_t number, Field *found, Error *error) {
    Field message = {0};
    return protobuf_find(model, part, &message, error) &&
           protobuf_find(message.contents, number, found, error);
}

static bool read_charsmap(Span model, uint32_t part, Charsmap *charsmap, Error *error) {
    Field blob = {0};
    return read_setting(model, part, NORMALIZER_CHARSMAP, &blob, error) &&
           (blob.contents.bytes == 0 || charsmap_load(charsmap, blob.contents, error));
}

/* A file cut between two pieces is still a valid message. The normaliser is written after them. */
static bool check_whole(Span model, Error *error) {
    Field normalizer = {0};
    return protobuf_find(model, MODEL_NORMALIZER, &normalizer, error) &&
           (normalizer.number != 0 || protobuf_refuse(error));
}

static bool store_piece(Tokenizer *tokenizer, Span piece, float score, Error *error) {
    Vocabulary *vocabulary = &tokenizer->vocabulary;
    if (tokenizer->class->pipeline == &UNIGRAM_PIPELINE)
        return unigram_add(&tokenizer->unigram, vocabulary, piece, score, error);
    return vocabulary_add(vocabulary, piece, vocabulary->id_count, error);
}

/* Lists the last piece as tokenizer.json would list a special token. */
static bool list_as_special(const Vocabulary *vocabulary, Sources *sources, Error *error) {
    int32_t id = vocabulary->id_count - 1;
    Span piece = vocabulary_piece(vocabulary, id);
    if (json_array_size(sources->added_tokens) == MOST_CONTROL_PIECES)
        return error_set(error, STATUS_INVALID, "the limit is %d control pieces",
                         MOST_CONTROL_PIECES);
    if (!sources->added_tokens)
        sources->added_tokens = json_array();
    json_t *token = json_pack("{s:i, s:s%, s:b}", "id", id, "content", piece.data, piece.bytes,
                              "special", true);
    return json_array_append_new(sources->added_tokens, token) == 0 || memory_exhausted(error);
}

static bool add_piece(Tokenizer *tokenizer, Sources *sources, Span message, Error *error) {
    ModelPiece piece;
    if (!read_piece(message, &piece, error))
        return false;
    bool is_special = piece.type == TYPE_UNKNOWN || piece.type == TYPE_CONTROL;
    if (piece.type != TYPE_NORMAL && tokenizer->class->fairseq_ids)
        return (is_special && vocabulary_find(&tokenizer->vocabulary, piece.text) >= 0) ||
               error_set(error, STATUS_INVALID, "unsupported kind of piece: \"%.*s\"",
                         SPAN_SHOWN(piece.text));
    return store_piece(tokenizer, piece.text, piece.score, error) &&
           (!is_special || list_as_special(&tokenizer->vocabulary, sources, error));
}

static bool add_pieces(Tokenizer *tokenizer, Sources *sources, Span model, Error *error) {
    static const char *const FAIRSEQ_SPECIALS[] = {"<s>", "<pad>", "</s>", "<unk>"};
    for (size_t id = 0; tokenizer->class->fairseq_ids && id < COUNT_OF(FAIRSEQ_SPECIALS); id++)
        if (!store_piece(tokenizer, span_of(FAIRSEQ_SPECIALS[id]), 0, error))
            return false;
    for (Field field; model.bytes > 0;)
        if (!protobuf_take(&model, &field, error) ||
            (field.number == MODEL_PIECE && !add_piece(tokenizer, sources, field.contents, error)))
            return false;
    return true;
}

bool parse_model_proto(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error) {
    Field type = {.value = MODEL_TYPE_UNIGRAM};
    if (!check_whole(contents, error) ||
        !read_setting(contents, MODEL_TRAINER, TRAINER_MODEL_TYPE, &type, error))
        return false;
    const Pipeline *pipeline = tokenizer->class->pipeline;
    bool is_unigram = pipeline == &UNIGRAM_PIPELINE;
    if (type.value != (is_unigram ? MODEL_TYPE_UNIGRAM : MODEL_TYPE_BPE))
        return error_set(error, STATUS_INVALID, "unsupported SentencePiece model: it must be %s",
                         pipeline->model_type);
    return read_charsmap(contents, MODEL_NORMALIZER, &tokenizer->charsmap, error) &&
           add_pieces(tokenizer, sources, contents, error) &&
           (is_unigram || bpe_add_implied(&tokenizer->bpe, &tokenizer->vocabulary, error));
}

static bool check_charsmap(Span model, uint32_t part, Error *error) {
    Charsmap charsmap = {0};
    bool ok = read_charsmap(model, part, &charsmap, error);
    charsmap_free(&charsmap);
    return ok;
}

static bool check_piece(Span message, Error *error) {
    ModelPiece piece;
    if (!read_piece(message, &piece, error))
        return false;
    return piece.type != TYPE_USER_DEFINED ||
           (piece.text.bytes <= MOST_USER_PIECE_BYTES &&
            !memchr(piece.text.data, '\0', piece.text.bytes)) ||
           error_set(error, STATUS_INVALID,
                     "the user-defined piece \"%.*s\" must have at most %d bytes, and no NUL",
                     SPAN_SHOWN(piece.text), MOST_USER_PIECE_BYTES);
}

bool model_proto_vet(Span model, Buffer *vetted, Error *error) {
    Field unknown = {0};
    if (!check_whole(model, error) || !check_charsmap(model, MODEL_NORMALIZER, error) ||
        !check_charsmap(model, MODEL_DENORMALIZER, error) ||
        !read_setting(model, MODEL_TRAINER, TRAINER_UNKNOWN_TEXT, &unknown, error) ||
        !vocabulary_check_piece(unknown.contents, error))
        return false;
    for (size_t pieces = 0; model.bytes > 0;) {
        Span rest = model;
        Field field;
        if (!protobuf_take(&model, &field, error) ||
            (field.number == MODEL_PIECE && !check_piece(field.contents, error)))
            return false;
        if ((pieces += field.number == MODEL_PIECE) > VOCABULARY_MOST_IDS)
            return error_set(error, STATUS_INVALID, "the limit is %d pieces", VOCABULARY_MOST_IDS);
        /* The library would run these tests, and print. */
        if (field.number != MODEL_SELF_TEST &&
            !buffer_append(vetted, span_slice(rest, 0, rest.bytes - model.bytes), error))
            return false;
    }
    return true;
}
