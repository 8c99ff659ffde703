/* Reads NLLB's sentencepiece.bpe.model into the tables that tokenizer.json would give. Transformers
 * does the same, and libsentencepiece neither splits text that way nor hands out the charsmap. The
 * field numbers are those of sentencepiece_model.proto. */
#include "runtime/tokenizer/internal.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_TYPE = 3, TRAINER_MODEL_TYPE = 3, NORMALIZER_CHARSMAP = 2 };
enum { TYPE_NORMAL = 1, TYPE_UNKNOWN = 2, TYPE_CONTROL = 3, MODEL_TYPE_BPE = 2 };
enum { MAX_PIECE_BYTES = 2048 }; /* the trainer's limit is 512 characters */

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

static bool add_piece(Vocabulary *vocabulary, Span message, Error *error) {
    Field text = {.contents = span_of("")}, type = {.value = TYPE_NORMAL};
    if (!find_field(message, PIECE_TEXT, &text, error) ||
        !find_field(message, PIECE_TYPE, &type, error))
        return false;
    Span piece = text.contents;
    if (piece.bytes > MAX_PIECE_BYTES || text_valid_bytes(piece) < piece.bytes)
        return error_set(error, STATUS_INVALID, "a piece must be UTF-8 of at most %d bytes",
                         MAX_PIECE_BYTES);
    if (type.value == TYPE_NORMAL)
        return vocabulary_add(vocabulary, piece, vocabulary->id_count, error);
    bool is_reserved = (type.value == TYPE_UNKNOWN || type.value == TYPE_CONTROL) &&
                       vocabulary_find(vocabulary, piece) >= 0;
    return is_reserved || error_set(error, STATUS_INVALID, "unsupported kind of piece: \"%.*s\"",
                                    SPAN_SHOWN(piece));
}

static bool add_pieces(Vocabulary *vocabulary, Span model, Error *error) {
    static const char *const FAIRSEQ_SPECIALS[] = {"<s>", "<pad>", "</s>", "<unk>"};
    for (size_t id = 0; id < COUNT_OF(FAIRSEQ_SPECIALS); id++)
        if (!vocabulary_add(vocabulary, span_of(FAIRSEQ_SPECIALS[id]), id, error))
            return false;
    for (Field field; model.bytes > 0;)
        if (!take_field(&model, &field, error) ||
            (field.number == MODEL_PIECE && !add_piece(vocabulary, field.contents, error)))
            return false;
    return true;
}

bool model_proto_check_whole(Span model, Error *error) {
    Field normalizer = {0}; /* written after the pieces */
    return find_field(model, MODEL_NORMALIZER, &normalizer, error) &&
           (normalizer.number != 0 || refuse_damaged(error));
}

bool parse_model_proto(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error) {
    (void)sources;
    Field trainer = {0}, normalizer = {0}, type = {0}, charsmap = {0};
    if (!model_proto_check_whole(contents, error) ||
        !find_field(contents, MODEL_TRAINER, &trainer, error) ||
        !find_field(trainer.contents, TRAINER_MODEL_TYPE, &type, error) ||
        !find_field(contents, MODEL_NORMALIZER, &normalizer, error) ||
        !find_field(normalizer.contents, NORMALIZER_CHARSMAP, &charsmap, error))
        return false;
    if (type.value != MODEL_TYPE_BPE)
        return error_set(error, STATUS_INVALID, "unsupported SentencePiece model: it must be BPE");
    if (charsmap.contents.bytes > 0 &&
        !charsmap_load(&tokenizer->charsmap, charsmap.contents, error))
        return false;
    return add_pieces(&tokenizer->vocabulary, contents, error) &&
           bpe_add_implied(&tokenizer->bpe, &tokenizer->vocabulary, error);
}
