/* The layers that one stage holds: a run of the encoder's and a run of the decoder's. */
#pragma once

#include "runtime/model/program.h"

/* The head is the last layer of the decoder's stack. */
typedef enum { STACK_ENCODER, STACK_DECODER, STACK_COUNT } Stack;

typedef struct {
    int first, end;
} LayerRange;

/* Either run may be empty. */
typedef struct {
    LayerRange stacks[STACK_COUNT];
} LayerSet;

static inline bool layers_hold(LayerSet layers, int layer) {
    return (layer >= layers.stacks[0].first && layer < layers.stacks[0].end) ||
           (layer >= layers.stacks[1].first && layer < layers.stacks[1].end);
}

static inline int layers_count(LayerSet layers, Stack stack) {
    return layers.stacks[stack].end - layers.stacks[stack].first;
}

/* Layers first..end along the chain. */
LayerSet layers_of_chain(const Program *program, int first, int end);

bool layers_take_part(const Program *program, LayerSet layers, Pass pass);

typedef struct {
    char text[80];
} LayersText;

/* Such as "encoder.0-11, decoder.16-23, head". */
LayersText layers_text(const Program *program, LayerSet layers);

/* Reads that form, with commas or spaces between the parts, or single layers in order. */
bool layers_parse(const Program *program, const char *text, LayerSet *layers, Error *error);
