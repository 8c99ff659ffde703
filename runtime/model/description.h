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
    POSITIONS_SINUSOID,       /* counted from after the padding token's id; it gets none */
    POSITIONS_PLAIN_SINUSOID, /* for every token, and with the original frequencies */
    POSITIONS_DISTANCE,       /* a learned bias on scores, for each bucket of distances */
    POSITIONS_ROTARY,
} PositionKind;

typedef enum { ROPE_PLAIN, ROPE_LINEAR, ROPE_BY_WAVELENGTH, ROPE_KINDS } RopeKind;

/* Scaling slows rotations by `factor`. By wavelength, it spares those that turn `high_turns` times
 * in `trained_positions`, and blends down to `low_turns`. */
typedef struct {
    RopeKind kind;
    float base, factor, low_turns, high_turns;
    int trained_positions;
} RopeShape;

/* Which projections have one. */
typedef struct {
    bool queries_keys_values, attended, feed;
} Biases;

/* Rates, for training. */
typedef struct {
    float embedding, attention;
    float hidden;   /* of the feed-forward block */
    float residual; /* a block's result, before it joins the stream */
    float output;   /* of a stack, after its last norm */
} Dropouts;

typedef struct {
    int layers; /* 0 for the encoder of a decoder-only model */
    int heads, kv_heads, head_size;
    int hidden; /* of the feed-forward block */
} StackShape;

typedef struct {
    const Family *family;
    int width, vocabulary;
    int max_positions; /* the most tokens that either stack could take */
    int positions;     /* and does take: the context, which the planner may change */
    StackShape encoder, decoder;
    NormPlacement norm_placement;
    bool rms_norm;
    float norm_epsilon;
    Biases biases;
    PositionKind position_kind;
    int position_offset; /* the table row of the first token */
    int pad_token;
    int distance_buckets, max_distance;
    RopeShape rope;
    bool unscaled_scores;
    Activation activation;
    bool gated;
    /* A power of two, or 0. The hidden rows are stored divided by it, to stay within f16. */
    float hidden_headroom;
    bool scale_embedding; /* by the square root of the width */
    bool scale_output;    /* the head's input, by its inverse */
    bool tied;            /* the head may be the embedding */
    Dropouts dropouts;
} Description;

/* Whether a table with a row for each position is added to the embeddings. */
static inline bool description_adds_positions(const Description *description) {
    return description->position_kind < POSITIONS_DISTANCE;
}

static inline bool description_skips_position(const Description *description, int32_t token) {
    return description->position_kind == POSITIONS_SINUSOID && token == description->pad_token;
}

static inline float description_score_scale(const Description *description,
                                            const StackShape *shape) {
    return description->unscaled_scores ? 1 : 1 / sqrtf((float)shape->head_size);
}

bool description_read(const json_t *config, Description *description, Error *error);

/* The Transformers tokenizer class to assume, or NULL if only the tokenizer's files can tell. */
const char *description_tokenizer_class(const Description *description);
