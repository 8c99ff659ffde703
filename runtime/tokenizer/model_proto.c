/* Reads a SentencePiece model into the tables that tokenizer.json would give. Transformers
 * does the same, and libsentencepiece neither splits text that way nor hands out the charsmap. The
 * field numbers are those of sentencepiece_model.proto. */
#include "runtime/tokenizer/internal.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum {
    PIECE_TEXT = 1,
    PIECE_SCORE = 2,
    PIECE_TYPE = 3,
    TRAINER_MODEL_TYPE = 3,
    NORMALIZER_CHARSMAP = 2
};
enum { TYPE_NORMAL = 1, TYPE_UNKNOWN = 2, TYPE_CONTROL = 3 };
enum { MODEL_TYPE_UNIGRAM = 1, MODEL_TYPE_BPE = 2 };

typedef struct {
    uint64_t number, value;
    Span contents;
} Field;

static bool refuse_damaged(Error *error) {
    return error_set(error, STATUS_INVALID, "not a SentencePiece model, or cut short");
}

static bool take_varint(Span *message, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < message->bytes && i < 10; i++) {
        uint8_t byte = message->data[i];
        *value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            *message = span_slice(*message, i + 1, message->bytes);
            return true;
        }
    }
    return false;
}

static bool take_field(Span *message, Field *field, Error *error) {
    uint64_t tag, value = 0;
    bool ok = take_varint(message, &tag);
    unsigned wire = tag & 7;
    if (wire == WIRE_VARINT || wire == WIRE_BYTES)
        ok = ok && take_varint(message, &value);
    else if (wire == WIRE_32_BITS || wire == WIRE_64_BITS)
        value = wire == WIRE_32_BITS ? 4 : 8;
    else
        ok = false;
    uint64_t bytes = wire == WIRE_VARINT ? 0 : value;
    if (!ok || bytes > message->bytes)
        return refuse_damaged(error);
    *field = (Field){tag >> 3, value, span_slice(*message, 0, bytes)};
    *message = span_slice(*message, bytes, message->bytes);
    return true;
}

/* Leaves `*found` as it is if the message has no such field. */
static bool find_field(Span message, uint64_t number, Field *found, Error *error) {
    for (Field field; message.bytes > 0;) {
        if (!take_field(&message, &field, error))
            return false;
        if (field.number == number)
            *found = field;
    }
    return true;
}

static bool store_piece(Tokenizer *tokenizer, Span piece, float score, Error *error) {
    Vocabulary *vocabulary = &tokenizer->vocabulary;
    if (tokenizer->class->pipeline == &UNIGRAM_PIPELINE)
        return unigram_add(&tokenizer->unigram, vocabulary, piece, score, error);
    return vocabulary_check_piece(piece, error) &&
           vocabulary_add(vocabulary, piece, vocabulary->id_count, error);
}

/* Lists the last piece as tokenizer.json would list a special token. */
static bool list_as_special(const Vocabulary *vocabulary, Sources *sources, Error *error) {
    int32_t id = vocabulary->id_count - 1;
    Span piece = vocabulary_piece(vocabulary, id);
    if (!sources->added_tokens)
        sources->added_tokens = json_array();
    json_t *token = json_pack("{s:i, s:s%, s:b}", "id", id, "content", piece.data, piece.bytes,
                              "special", true);
    return json_array_append_new(sources->added_tokens, token) == 0 || memory_exhausted(error);
}

static bool add_piece(Tokenizer *tokenizer, Sources *sources, Span message, Error *error) {
    Field text = {.contents = span_of("")}, type = {.value = TYPE_NORMAL}, bits = {0};
    if (!find_field(message, PIECE_TEXT, &text, error) ||
        !find_field(message, PIECE_SCORE, &bits, error) ||
        !find_field(message, PIECE_TYPE, &type, error))
        return false;
    Span piece = text.contents;
    float score = 0;
    if (bits.contents.bytes == sizeof score)
        memcpy(&score, bits.contents.data, sizeof score);
    bool is_special = type.value == TYPE_UNKNOWN || type.value == TYPE_CONTROL;
    if (type.value != TYPE_NORMAL && tokenizer->class->fairseq_ids)
        return (is_special && vocabulary_find(&tokenizer->vocabulary, piece) >= 0) ||
               error_set(error, STATUS_INVALID, "unsupported kind of piece: \"%.*s\"",
                         SPAN_SHOWN(piece));
    return store_piece(tokenizer, piece, score, error) &&
           (!is_special || list_as_special(&tokenizer->vocabulary, sources, error));
}

static bool add_pieces(Tokenizer *tokenizer, Sources *sources, Span model, Error *error) {
    static const char *const FAIRSEQ_SPECIALS[] = {"<s>", "<pad>", "</s>", "<unk>"};
    for (size_t id = 0; tokenizer->class->fairseq_ids && id < COUNT_OF(FAIRSEQ_SPECIALS); id++)
        if (!store_piece(tokenizer, span_of(FAIRSEQ_SPECIALS[id]), 0, error))
            return false;
    for (Field field; model.bytes > 0;)
        if (!take_field(&model, &field, error) ||
            (field.number == MODEL_PIECE && !add_piece(tokenizer, sources, field.contents, error)))
            return false;
    return true;
}

bool model_proto_check_whole(Span model, Error *error) {
    Field normalizer = {0}; /* written after the pieces */
    return find_field(model, MODEL_NORMALIZER, &normalizer, error) &&
           (normalizer.number != 0 || refuse_damaged(error));
}

bool parse_model_proto(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error) {
    Field trainer = {0}, normalizer = {0}, type = {.value = MODEL_TYPE_UNIGRAM}, charsmap = {0};
    if (!model_proto_check_whole(contents, error) ||
        !find_field(contents, MODEL_TRAINER, &trainer, error) ||
        !find_field(trainer.contents, TRAINER_MODEL_TYPE, &type, error) ||
        !find_field(contents, MODEL_NORMALIZER, &normalizer, error) ||
        !find_field(normalizer.contents, NORMALIZER_CHARSMAP, &charsmap, error))
        return false;
    const Pipeline *pipeline = tokenizer->class->pipeline;
    bool is_unigram = pipeline == &UNIGRAM_PIPELINE;
    if (type.value != (is_unigram ? MODEL_TYPE_UNIGRAM : MODEL_TYPE_BPE))
        return error_set(error, STATUS_INVALID, "unsupported SentencePiece model: it must be %s",
                         pipeline->model_type);
    if (charsmap.contents.bytes > 0 &&
        !charsmap_load(&tokenizer->charsmap, charsmap.contents, error))
        return false;
    return add_pieces(tokenizer, sources, contents, error) &&
           (is_unigram || bpe_add_implied(&tokenizer->bpe, &tokenizer->vocabulary, error));
}
