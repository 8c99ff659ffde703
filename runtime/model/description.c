#include "runtime/model/description.h"

#include <sys/param.h>

#include "runtime/model/families/family.h"

/* Far above any real model, and low enough that no size computed from them overflows. */
enum {
    MAX_VOCABULARY = 1 << 20,
    MAX_WIDTH = 1 << 15,
    MAX_HIDDEN = 1 << 17,
    MAX_HEADS = 1024,
    MAX_LAYERS = 512,
    MAX_DISTANCE = 4096,
};

static bool check_range(const char *what, int value, int most, Error *error) {
    return (value >= 1 && value <= most) ||
           error_set(error, STATUS_INVALID, "%s is %d, but must be from 1 to %d", what, value,
                     most);
}

static bool complete_stack(StackShape *stack, int width, Error *error) {
    if (!stack->layers)
        return true;
    if (!stack->hidden)
        stack->hidden = 4 * width;
    if (!stack->heads)
        return error_set(error, STATUS_INVALID, "the number of heads must be at least 1");
    if (!stack->head_size && width % stack->heads)
        return error_set(error, STATUS_INVALID, "a width of %d does not divide into %d heads",
                         width, stack->heads);
    stack->head_size = stack->head_size ? stack->head_size : width / stack->heads;
    stack->kv_heads = stack->kv_heads ? stack->kv_heads : stack->heads;
    if (stack->heads % stack->kv_heads)
        return error_set(error, STATUS_INVALID, "%d heads do not divide among %d key-value heads",
                         stack->heads, stack->kv_heads);
    return check_range("the number of layers", stack->layers, MAX_LAYERS, error) &&
           check_range("the feed-forward size", stack->hidden, MAX_HIDDEN, error) &&
           check_range("the number of heads", stack->heads, MAX_HEADS, error) &&
           check_range("the head size", stack->head_size, MAX_HEAD_SIZE, error) &&
           check_range("the size of all heads", stack->heads * stack->head_size, MAX_WIDTH, error);
}

static bool check_rope(const Description *description, Error *error) {
    const RopeShape *rope = &description->rope;
    if (description->decoder.head_size % 2)
        return error_set(error, STATUS_INVALID, "rotary positions need an even head size, not %d",
                         description->decoder.head_size);
    bool blends = rope->trained_positions && rope->low_turns && rope->high_turns > rope->low_turns;
    return (rope->base >= 1 && (rope->kind == ROPE_PLAIN || rope->factor >= 1) &&
            (rope->kind != ROPE_BY_WAVELENGTH || blends)) ||
           error_set(
               error, STATUS_INVALID,
               "rope_theta and a scaling's factor must be at least 1, and scaling by "
               "wavelength needs original_max_position_embeddings and a low_freq_factor below "
               "high_freq_factor");
}

static bool complete_positions(Description *model, Error *error) {
    if (model->position_kind == POSITIONS_ROTARY)
        model->max_positions = MIN(model->max_positions, MAX_POSITIONS);
    model->positions = model->positions ? model->positions : model->max_positions;
    if (model->position_kind == POSITIONS_SINUSOID)
        model->position_offset = model->pad_token + 1;
    if (model->position_kind == POSITIONS_PLAIN_SINUSOID && model->width % 2)
        return error_set(error, STATUS_INVALID, "sinusoids need an even width, not %d",
                         model->width);
    if (model->position_kind == POSITIONS_DISTANCE &&
        (model->distance_buckets < 4 || model->max_distance <= model->distance_buckets / 2 ||
         model->max_distance > MAX_DISTANCE))
        return error_set(
            error, STATUS_INVALID,
            "%d buckets of distances up to %d are not supported: there must be at least "
            "4, and the distance must be above half of them and at most %d",
            model->distance_buckets, model->max_distance, MAX_DISTANCE);
    return check_range("the number of positions", model->max_positions, MAX_POSITIONS, error) &&
           (model->position_kind != POSITIONS_ROTARY || check_rope(model, error));
}

bool description_read(const json_t *config, Description *description, Error *error) {
    const char *model_type = json_string_value(json_object_get(config, "model_type"));
    if (!model_type)
        return error_set(error, STATUS_INVALID, "model_type is missing, or not a string");
    const Family *family = family_find(model_type, error);
    if (!family)
        return false;
    *description = family->defaults;
    description->family = family;
    return family_read_keys(config, description, error) &&
           check_range("the width", description->width, MAX_WIDTH, error) &&
           check_range("the size of the vocabulary", description->vocabulary, MAX_VOCABULARY,
                       error) &&
           complete_stack(&description->encoder, description->width, error) &&
           check_range("the number of decoder layers", description->decoder.layers, MAX_LAYERS,
                       error) &&
           complete_stack(&description->decoder, description->width, error) &&
           complete_positions(description, error);
}

const char *description_tokenizer_class(const Description *description) {
    return description->family->tokenizer_class;
}
