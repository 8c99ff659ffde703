#include "runtime/tokenizer/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

bool protobuf_refuse(Error *error) {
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

bool protobuf_take(Span *message, Field *field, Error *error) {
    uint64_t tag, value = 0;
    bool ok = take_varint(message, &tag) && tag <= UINT32_MAX;
    unsigned wire = tag & 7;
    if (wire == WIRE_VARINT || wire == WIRE_BYTES)
        ok = ok && take_varint(message, &value);
    else if (wire == WIRE_32_BITS || wire == WIRE_64_BITS)
        value = wire == WIRE_32_BITS ? 4 : 8;
    else
        ok = false;
    uint64_t bytes = wire == WIRE_VARINT ? 0 : value;
    if (!ok || bytes > message->bytes)
        return protobuf_refuse(error);
    *field = (Field){tag >> 3, value, span_slice(*message, 0, bytes)};
    *message = span_slice(*message, bytes, message->bytes);
    return true;
}

bool protobuf_find(Span message, uint32_t number, Field *found, Error *error) {
    bool seen = false;
    for (Field field; message.bytes > 0;) {
        if (!protobuf_take(&message, &field, error))
            return false;
        if (field.number != number)
            continue;
        if (seen)
            return protobuf_refuse(error);
        seen = true;
        *found = field;
    }
    return true;
}
