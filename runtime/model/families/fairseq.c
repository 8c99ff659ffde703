/* The families that came from fairseq, which share their keys and most of their names. */
#include "runtime/model/families/family.h"

static const ConfigKey keys[] = {
    {"d_model", KEY_SIZE, FIELD(width)},
    {"vocab_size", KEY_SIZE, FIELD(vocabulary)},
    {"max_position_embeddings", KEY_OPTIONAL_SIZE, FIELD(max_positions)},
    {"encoder_layers", KEY_SIZE, FIELD(encoder.layers)},
    {"encoder_attention_heads", KEY_SIZE, FIELD(encoder.heads)},
    {"num_attention_heads", KEY_OPTIONAL_SIZE, FIELD(encoder.heads)},
    {"encoder_ffn_dim", KEY_SIZE, FIELD(encoder.hidden)},
    {"decoder_layers", KEY_SIZE, FIELD(decoder.layers)},
    {"decoder_attention_heads", KEY_SIZE, FIELD(decoder.heads)},
    {"decoder_ffn_dim", KEY_SIZE, FIELD(decoder.hidden)},
    {"pad_token_id", KEY_OPTIONAL_SIZE, FIELD(pad_token)},
    {"activation_function", KEY_ACTIVATION, FIELD(activation)},
    {"scale_embedding", KEY_FLAG, FIELD(scale_embedding)},
    {"tie_word_embeddings", KEY_FLAG, FIELD(tied)},
    {"dropout", KEY_RATE, FIELD(dropouts.embedding)},
    {"dropout", KEY_RATE, FIELD(dropouts.residual)},
    {"attention_dropout", KEY_RATE, FIELD(dropouts.attention)},
    {"activation_dropout", KEY_RATE, FIELD(dropouts.hidden)},
    {"is_encoder_decoder", KEY_MUST_BE_TRUE},
    {"share_encoder_decoder_embeddings", KEY_MUST_BE_TRUE},
    {"is_causal", KEY_MUST_BE_ABSENT},
    {0},
};

static const LayerNames layer = {
    .self_norm = "self_attn_layer_norm",
    .self_qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
    .self_out = {"self_attn.out_proj"},
    .cross_norm = "encoder_attn_layer_norm",
    .cross_query = {"encoder_attn.q_proj"},
    .cross_kv = {"encoder_attn.k_proj", "encoder_attn.v_proj"},
    .cross_out = {"encoder_attn.out_proj"},
    .feed_norm = "final_layer_norm",
    .feed_in = {"fc1"},
    .feed_out = {"fc2"},
};

static const char *const tied_names[] = {"shared.weight", "decoder.embed_tokens.weight",
                                         "encoder.embed_tokens.weight", "lm_head.weight", NULL};

static const char *const versions[] = {"??coder.version", NULL};
static const char *const versions_and_sinusoids[] = {"??coder.version", "??coder.embed_positions.*",
                                                     NULL};

#define STACK(side, ...)                                                                           \
    .side = {.embedding = #side ".embed_tokens",                                                   \
             .positions = #side ".embed_positions",                                                \
             .layers = #side ".layers",                                                            \
             .layer = &layer,                                                                      \
             __VA_ARGS__}
#define EMBEDDING_NORM(side) .embedding_norm = #side ".layernorm_embedding"
#define FINAL_NORM(side) .final_norm = #side ".layer_norm"
#define COMMON_DEFAULTS                                                                            \
    .max_positions = 1024, .norm_epsilon = 1e-5f, .biases = {true, true, true}, .tied = true,      \
    .dropouts.embedding = 0.1f, .dropouts.residual = 0.1f
#define COMMON_NAMES                                                                               \
    .keys = keys, .optional_prefix = "model.", .head = "lm_head", .tied_names = tied_names,        \
    .frozen_pad = true

const Family m2m100_family = {
    .model_type = "m2m_100", /* NLLB too, with another tokenizer */
    .defaults = {COMMON_DEFAULTS, .norm_placement = NORM_BEFORE,
                 .position_kind = POSITIONS_SINUSOID, .pad_token = 1, .dropouts.attention = 0.1f,
                 .activation = ACTIVATION_RELU, .scale_embedding = true},
    COMMON_NAMES,
    STACK(encoder, FINAL_NORM(encoder)),
    STACK(decoder, FINAL_NORM(decoder)),
    .ignored = versions_and_sinusoids,
};

const Family bart_family = {
    .model_type = "bart",
    .tokenizer_class = "BartTokenizer",
    .defaults = {COMMON_DEFAULTS, .norm_placement = NORM_AFTER, .position_kind = POSITIONS_LEARNED,
                 .pad_token = 1, .position_offset = 2, .activation = ACTIVATION_GELU},
    COMMON_NAMES,
    STACK(encoder, EMBEDDING_NORM(encoder)),
    STACK(decoder, EMBEDDING_NORM(decoder)),
    .head_bias = "final_logits_bias",
    .ignored = versions,
};

const Family mbart_family = {
    .model_type = "mbart",
    .tokenizer_class = "MBartTokenizer",
    .defaults = {COMMON_DEFAULTS, .norm_placement = NORM_BEFORE, .position_kind = POSITIONS_LEARNED,
                 .pad_token = 1, .position_offset = 2, .activation = ACTIVATION_GELU},
    COMMON_NAMES,
    STACK(encoder, EMBEDDING_NORM(encoder), FINAL_NORM(encoder)),
    STACK(decoder, EMBEDDING_NORM(decoder), FINAL_NORM(decoder)),
    .head_bias = "final_logits_bias",
    .ignored = versions,
};

const Family marian_family = {
    .model_type = "marian",
    .tokenizer_class = "MarianTokenizer",
    .defaults = {COMMON_DEFAULTS, .norm_placement = NORM_AFTER,
                 .position_kind = POSITIONS_PLAIN_SINUSOID, .pad_token = 58100,
                 .activation = ACTIVATION_GELU},
    COMMON_NAMES,
    STACK(encoder, ),
    STACK(decoder, ),
    .head_bias = "final_logits_bias",
    .ignored = versions_and_sinusoids,
};
