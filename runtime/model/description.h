/* One description for every model family: its shape and its choices, read from config.json. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "kernels/ops.h"

typedef struct Family Family;

typedef enum {
    NORM_BEFORE, /* x + f(norm(x)) */
    NORM_AFTER,  /* norm(x + f(x)) */
} NormPlacement;

typedef enum {
    POSITIONS_LEARNED,
    POSITIONS_SINUSOID, /* padding tokens get none and do not advance the count */
} PositionKind;

typedef struct {
    int layers; /* 0 for the encoder of a decoder-only model */
    int heads;
    int hidden; /* of the feed-forward block */
} StackShape;

typedef struct {
    const Family *family;
    int width, vocabulary;
    int positions; /* the most tokens that either stack takes */
    StackShape encoder, decoder;
    NormPlacement norm_placement;
    float norm_epsilon;
    PositionKind position_kind;
    int position_offset; /* the table row of the first token */
    int pad_token;
    Activation activation;
    bool scale_embedding; /* by the square root of the width */
    bool tied;            /* the head may be the embedding */
} Description;

bool description_read(const json_t *config, Description *description, Error *error);

/* The Transformers tokenizer class to assume, or NULL if only the tokenizer's files can tell. */
const char *description_tokenizer_class(const Description *description);
