/* Llama, SmolLM2 and Qwen2, which differ in their biases only. */
#include "runtime/model/families/family.h"

const char *const rope_kind_names[ROPE_KINDS] = {
    [ROPE_PLAIN] = "default", [ROPE_LINEAR] = "linear", [ROPE_BY_WAVELENGTH] = "llama3"};

/* Transformers 5 moved rope_theta and rope_scaling into rope_parameters. */
/* clang-format off */
#define ROPE_KEYS(object)                                                                          \
    {object ".rope_theta", KEY_REAL, FIELD(rope.base)},                                            \
    {object ".type", KEY_ROPE_KIND, FIELD(rope.kind)},                                             \
    {object ".rope_type", KEY_ROPE_KIND, FIELD(rope.kind)},                                        \
    {object ".factor", KEY_REAL, FIELD(rope.factor)},                                              \
    {object ".low_freq_factor", KEY_REAL, FIELD(rope.low_turns)},                                  \
    {object ".high_freq_factor", KEY_REAL, FIELD(rope.high_turns)},                                \
    {object ".original_max_position_embeddings", KEY_OPTIONAL_SIZE, FIELD(rope.trained_positions)}
/* clang-format on */

static const ConfigKey keys[] = {
    /* The first three are not Qwen2's. */
    {"attention_bias", KEY_FLAG, FIELD(biases.queries_keys_values)},
    {"attention_bias", KEY_FLAG, FIELD(biases.attended)},
    {"mlp_bias", KEY_FLAG, FIELD(biases.feed)},
    {"hidden_size", KEY_SIZE, FIELD(width)},
    {"vocab_size", KEY_SIZE, FIELD(vocabulary)},
    {"max_position_embeddings", KEY_OPTIONAL_SIZE, FIELD(max_positions)},
    {"num_hidden_layers", KEY_SIZE, FIELD(decoder.layers)},
    {"num_attention_heads", KEY_SIZE, FIELD(decoder.heads)},
    {"num_key_value_heads", KEY_OPTIONAL_SIZE, FIELD(decoder.kv_heads)},
    {"head_dim", KEY_OPTIONAL_SIZE, FIELD(decoder.head_size)},
    {"intermediate_size", KEY_SIZE, FIELD(decoder.hidden)},
    {"hidden_act", KEY_ACTIVATION, FIELD(activation)},
    {"rms_norm_eps", KEY_REAL, FIELD(norm_epsilon)},
    {"tie_word_embeddings", KEY_FLAG, FIELD(tied)},
    {"rope_theta", KEY_REAL, FIELD(rope.base)},
    ROPE_KEYS("rope_parameters"),
    ROPE_KEYS("rope_scaling"),
    {"original_max_position_embeddings", KEY_OPTIONAL_SIZE, FIELD(rope.trained_positions)},
    {"rope_parameters.full_attention", KEY_MUST_BE_ABSENT},
    {"attention_dropout", KEY_RATE, FIELD(dropouts.attention)},
    {"pad_token_id", KEY_OPTIONAL_TOKEN, FIELD(pad_token)},
    {"use_sliding_window", KEY_MUST_BE_FALSE},
    {"is_causal", KEY_MUST_BE_TRUE},
    {0},
};

static const LayerNames layer = {
    .self_norm = "input_layernorm",
    .self_qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
    .self_out = {"self_attn.o_proj"},
    .feed_norm = "post_attention_layernorm",
    .gated_in = {"mlp.gate_proj", "mlp.up_proj"},
    .feed_out = {"mlp.down_proj"},
};

static const char *const tied_names[] = {"embed_tokens.weight", "lm_head.weight", NULL};
static const char *const ignored[] = {"*rotary_emb.inv_freq", NULL};

#define COMMON_DEFAULTS                                                                            \
    .norm_placement = NORM_BEFORE, .rms_norm = true, .norm_epsilon = 1e-6f,                        \
    .position_kind = POSITIONS_ROTARY, .rope.base = 10000, .activation = ACTIVATION_SILU,          \
    .gated = true, .pad_token = -1
#define COMMON_NAMES                                                                               \
    .optional_prefix = "model.",                                                                   \
    .decoder = {.embedding = "embed_tokens",                                                       \
                .positions = "rotary_emb",                                                         \
                .final_norm = "norm",                                                              \
                .layers = "layers",                                                                \
                .layer = &layer},                                                                  \
    .head = "lm_head", .tied_names = tied_names, .ignored = ignored, .frozen_pad = true

const Family llama_family = {
    .model_type = "llama",
    .defaults = {COMMON_DEFAULTS, .max_positions = 2048},
    .keys = keys,
    COMMON_NAMES,
};

const Family qwen2_family = {
    .model_type = "qwen2",
    .tokenizer_class = "Qwen2Tokenizer",
    .defaults = {COMMON_DEFAULTS, .max_positions = 32768, .biases.queries_keys_values = true},
    .keys = keys + 3,
    COMMON_NAMES,
};
