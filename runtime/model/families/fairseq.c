/* The families that came from fairseq, which share their keys and most of their names. */
#include "runtime/model/families/family.h"

static const ConfigKey keys[] = {
    {"d_model", KEY_SIZE, FIELD(width)},
    {"vocab_size", KEY_SIZE, FIELD(vocabulary)},
    {"max_position_embeddings", KEY_OPTIONAL_SIZE, FIELD(positions)},
    {"encoder_layers", KEY_SIZE, FIELD(encoder.layers)},
    {"encoder_attention_heads", KEY_SIZE, FIELD(encoder.heads)},
    {"encoder_ffn_dim", KEY_SIZE, FIELD(encoder.hidden)},
    {"decoder_layers", KEY_SIZE, FIELD(decoder.layers)},
    {"decoder_attention_heads", KEY_SIZE, FIELD(decoder.heads)},
    {"decoder_ffn_dim", KEY_SIZE, FIELD(decoder.hidden)},
    {"pad_token_id", KEY_OPTIONAL_SIZE, FIELD(pad_token)},
    {"activation_function", KEY_ACTIVATION, FIELD(activation)},
    {"scale_embedding", KEY_FLAG, FIELD(scale_embedding)},
    {"tie_word_embeddings", KEY_FLAG, FIELD(tied)},
    {"is_encoder_decoder", KEY_MUST_BE_TRUE},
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

const Family m2m100_family = {
    .model_type = "m2m_100", /* NLLB too, with another tokenizer */
    .defaults = {.positions = 1024,
                 .norm_placement = NORM_BEFORE,
                 .norm_epsilon = 1e-5f,
                 .position_kind = POSITIONS_SINUSOID,
                 .position_offset = 2,
                 .pad_token = 1,
                 .activation = ACTIVATION_RELU,
                 .scale_embedding = true,
                 .tied = true},
    .keys = keys,
    .optional_prefix = "model.",
    .encoder = {.embedding = "encoder.embed_tokens",
                .final_norm = "encoder.layer_norm",
                .layers = "encoder.layers"},
    .decoder = {.embedding = "decoder.embed_tokens",
                .final_norm = "decoder.layer_norm",
                .layers = "decoder.layers"},
    .layer = &layer,
    .head = "lm_head",
    .tied_names = tied_names,
    .ignored = (const char *const[]){"??coder.version", "??coder.embed_positions.*", NULL},
};

const Family bart_family = {
    .model_type = "bart",
    .tokenizer_class = "BartTokenizer",
    .defaults = {.positions = 1024,
                 .norm_placement = NORM_AFTER,
                 .norm_epsilon = 1e-5f,
                 .position_kind = POSITIONS_LEARNED,
                 .position_offset = 2,
                 .activation = ACTIVATION_GELU,
                 .tied = true},
    .keys = keys,
    .optional_prefix = "model.",
    .encoder = {.embedding = "encoder.embed_tokens",
                .positions = "encoder.embed_positions",
                .embedding_norm = "encoder.layernorm_embedding",
                .layers = "encoder.layers"},
    .decoder = {.embedding = "decoder.embed_tokens",
                .positions = "decoder.embed_positions",
                .embedding_norm = "decoder.layernorm_embedding",
                .layers = "decoder.layers"},
    .layer = &layer,
    .head = "lm_head",
    .head_bias = "final_logits_bias",
    .tied_names = tied_names,
    .ignored = (const char *const[]){"??coder.version", NULL},
};
