/* T5, Flan-T5 and MADLAD-400. */
#include "runtime/model/families/family.h"

static const ConfigKey keys[] = {
    {"d_model", KEY_SIZE, FIELD(width)},
    {"vocab_size", KEY_SIZE, FIELD(vocabulary)},
    {"num_layers", KEY_SIZE, FIELD(encoder.layers)},
    {"num_layers", KEY_SIZE, FIELD(decoder.layers)},
    {"num_decoder_layers", KEY_OPTIONAL_SIZE, FIELD(decoder.layers)},
    {"num_heads", KEY_SIZE, FIELD(encoder.heads)},
    {"num_heads", KEY_SIZE, FIELD(decoder.heads)},
    {"d_kv", KEY_SIZE, FIELD(encoder.head_size)},
    {"d_kv", KEY_SIZE, FIELD(decoder.head_size)},
    {"d_ff", KEY_SIZE, FIELD(encoder.hidden)},
    {"d_ff", KEY_SIZE, FIELD(decoder.hidden)},
    {"relative_attention_num_buckets", KEY_OPTIONAL_SIZE, FIELD(distance_buckets)},
    {"relative_attention_max_distance", KEY_OPTIONAL_SIZE, FIELD(max_distance)},
    {"layer_norm_epsilon", KEY_REAL, FIELD(norm_epsilon)},
    {"feed_forward_proj", KEY_FEED_KIND},
    {"dense_act_fn", KEY_ACTIVATION, FIELD(activation)},
    {"tie_word_embeddings", KEY_FLAG, FIELD(tied)},
    {"tie_word_embeddings", KEY_FLAG, FIELD(scale_output)},
    {"scale_decoder_outputs", KEY_FLAG, FIELD(scale_output)},
    {"dropout_rate", KEY_RATE, FIELD(dropouts.embedding)},
    {"dropout_rate", KEY_RATE, FIELD(dropouts.attention)},
    {"dropout_rate", KEY_RATE, FIELD(dropouts.hidden)},
    {"dropout_rate", KEY_RATE, FIELD(dropouts.residual)},
    {"dropout_rate", KEY_RATE, FIELD(dropouts.output)},
    {"is_encoder_decoder", KEY_MUST_BE_TRUE},
    {"is_causal", KEY_MUST_BE_ABSENT},
    {0},
};

#define SELF_ATTENTION                                                                             \
    .self_norm = "layer.0.layer_norm",                                                             \
    .self_qkv = {"layer.0.SelfAttention.q", "layer.0.SelfAttention.k", "layer.0.SelfAttention.v"}, \
    .self_out = {"layer.0.SelfAttention.o"}
#define FEED_FORWARD(block)                                                                        \
    .feed_norm = block ".layer_norm", .feed_in = {block ".DenseReluDense.wi"},                     \
    .gated_in = {block ".DenseReluDense.wi_0", block ".DenseReluDense.wi_1"},                      \
    .feed_out = {block ".DenseReluDense.wo"}

static const LayerNames encoder_layer = {SELF_ATTENTION, FEED_FORWARD("layer.1")};

static const LayerNames decoder_layer = {
    SELF_ATTENTION,
    .cross_norm = "layer.1.layer_norm",
    .cross_query = {"layer.1.EncDecAttention.q"},
    .cross_kv = {"layer.1.EncDecAttention.k", "layer.1.EncDecAttention.v"},
    .cross_out = {"layer.1.EncDecAttention.o"},
    FEED_FORWARD("layer.2"),
};

const Family t5_family = {
    .model_type = "t5",
    .tokenizer_class = "T5Tokenizer",
    /* Nothing in the model limits its positions, but an encoder step holds a whole input. */
    .defaults = {.max_positions = 16384,
                 .positions = 1024,
                 .norm_placement = NORM_BEFORE,
                 .rms_norm = true,
                 .norm_epsilon = 1e-6f,
                 .position_kind = POSITIONS_DISTANCE,
                 .distance_buckets = 32,
                 .max_distance = 128,
                 .unscaled_scores = true,
                 .activation = ACTIVATION_RELU,
                 .hidden_headroom = 16,
                 .scale_output = true,
                 .tied = true,
                 .dropouts = {0.1f, 0.1f, 0.1f, 0.1f, 0.1f}},
    .keys = keys,
    .optional_prefix = "",
    .encoder = {.embedding = "encoder.embed_tokens",
                .final_norm = "encoder.final_layer_norm",
                .distances = "encoder.block.0.layer.0.SelfAttention.relative_attention_bias",
                .layers = "encoder.block",
                .layer = &encoder_layer},
    .decoder = {.embedding = "decoder.embed_tokens",
                .final_norm = "decoder.final_layer_norm",
                .distances = "decoder.block.0.layer.0.SelfAttention.relative_attention_bias",
                .layers = "decoder.block",
                .layer = &decoder_layer},
    .one_embedding = true,
    .head = "lm_head",
    .tied_names = (const char *const[]){"shared.weight", "decoder.embed_tokens.weight",
                                        "encoder.embed_tokens.weight", "lm_head.weight", NULL},
    .ignored =
        (const char *const[]){
            "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight", NULL},
};
