/* A model as it is trained: its program, with adapters added, ties resolved and each weight's role.
 *
 * A weight here holds the checkpoint's own values, since the optimiser is not indifferent to a
 * factor. The embedding tables lie with the head, so a tied one exists once. */
#pragma once

#include "runtime/config/side.h"
#include "runtime/model/program.h"

enum { ADAPTER_RANK_MULTIPLE = 8 };

typedef struct {
    bool stacks; /* the encoder's token table is the decoder's */
    bool head;   /* and so is the head */
} Ties;

typedef struct {
    int adapter_rank;    /* 0 trains the model's own weights */
    float adapter_scale; /* LoRA's alpha over the rank */
    Dropouts dropouts;
    Ties ties;
} Method;

/* The optimiser treats each block as one array. As in Transformers, only matrices decay. */
typedef enum {
    BLOCK_MATRICES,
    BLOCK_VECTORS,
    BLOCK_DISTANCES, /* a stack's layers each have a copy of one table, and the copies stay equal */
    BLOCKS,
    BLOCK_FROZEN = BLOCKS,
    BLOCK_ALIAS, /* tied to another weight, and stored nowhere */
} Block;

/* An adapter is two matrices. `down` stacks a [rank][inputs] for each part of the base, and zero
 * rows up to a multiple of ADAPTER_RANK_MULTIPLE. `up` has the base's outputs in the base's order;
 * those of part p use columns p * rank onward, and the rest of each row stays zero. */
typedef enum {
    ORIGIN_CHECKPOINT,
    ORIGIN_SINUSOID,
    ORIGIN_ADAPTER_DOWN,
    ORIGIN_ADAPTER_UP,
} Origin;

typedef struct {
    Block block;
    Origin origin;
    int base;     /* what an adapter's matrix adapts, or what an alias stands for; else NO_WEIGHT */
    int down, up; /* this matrix's adapter, or NO_WEIGHT */
    bool table;   /* only looked up, never multiplied */
    float factor; /* what inference multiplies its last part by, and training its result */
} Role;

typedef struct {
    /* Weights of ORIGIN_CHECKPOINT come first, with their indices in program_create's result. No
     * part has a scale, no layer is HOST_LAYER, and no op or pass names an alias. */
    Program *program;
    Role *roles; /* [weight_count] */
    Method method;
} Trainee;

/* As config.json has them. A checkpoint with copies that differ overrides it. */
Ties trainee_stated_ties(const Description *model);

/* Description.positions bounds each side of an example. */
Trainee *trainee_create(const Description *model, const Method *method, Error *error);
void trainee_destroy(Trainee *trainee);

static inline bool trainee_trains(const Trainee *trainee, int weight) {
    return weight != NO_WEIGHT && trainee->roles[weight].block < BLOCKS;
}

/* Whether it is the `up` of several parts, whose zeros would otherwise get gradients. */
static inline bool trainee_masks(const Trainee *trainee, int weight) {
    const Role *role = &trainee->roles[weight];
    return role->origin == ORIGIN_ADAPTER_UP &&
           trainee->program->weights[role->base].part_count > 1;
}

/* As Transformers counts them: without padding, copies and the zeros of adapters. */
size_t trainee_trained_values(const Trainee *trainee);
