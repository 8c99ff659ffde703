/* The wire format of protocol buffers, as far as a SentencePiece model needs it. */
#pragma once

#include "runtime/tokenizer/text.h"

typedef struct {
    uint32_t number, value; /* the value of a varint, cut as protobuf cuts an enum's */
    Span contents;          /* of any other kind of field */
} Field;

/* Takes the first field off a message. */
bool protobuf_take(Span *message, Field *field, Error *error);

/* Leaves `*found` as it is if the message has no such field. Two of them are an error, since
 * another reader might merge them or take the other. */
bool protobuf_find(Span message, uint32_t number, Field *found, Error *error);

bool protobuf_refuse(Error *error);
