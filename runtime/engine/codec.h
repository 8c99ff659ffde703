/* A model's tokenizer with the user's languages. */
#pragma once

#include "runtime/engine/blueprint.h"
#include "runtime/include/layerspan.h"
#include "runtime/tokenizer/tokenizer.h"

typedef struct LayerspanTokenizer {
    Tokenizer *tokenizer;
    int32_t source_language, target_language; /* tokens, or UNSET */
} Codec;

/* codec_close is due even if this fails. */
bool codec_open(Codec *codec, const Blueprint *blueprint, const Options *options, Error *error);
void codec_close(Codec *codec);

bool codec_encode(const Codec *codec, LayerspanText text, TokenList *tokens, Error *error);
