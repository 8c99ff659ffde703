/* A family is data: a table of config keys and a table of tensor names. */
#pragma once

#include <stddef.h>

#include "runtime/model/description.h"

typedef enum {
    KEY_SIZE,           /* an int that must be there */
    KEY_OPTIONAL_SIZE,  /* these keep the family's default when absent or null */
    KEY_OPTIONAL_TOKEN, /* or if negative, which some configs use for none */
    KEY_FLAG,
    KEY_REAL,
    KEY_RATE, /* from 0 to 1 */
    KEY_ACTIVATION,
    KEY_FEED_KIND, /* an activation, perhaps after "gated-"; no field */
    KEY_ROPE_KIND,
    KEY_MUST_BE_TRUE, /* variants that are not supported; no field */
    KEY_MUST_BE_FALSE,
    KEY_MUST_BE_ABSENT,
} KeyKind;

/* Keys are read in order, so a later one overrides. A dot leads into an object. */
typedef struct {
    const char *name;
    KeyKind kind;
    size_t field_offset;
} ConfigKey;

#define FIELD(name) offsetof(Description, name)

enum { MAX_PARTS = 3 };

/* Module names, without ".weight" and ".bias", and NULL where the family has no such module. Where
 * a projection has several names, they are stacked into one matrix. */
typedef struct {
    const char *self_norm, *self_qkv[MAX_PARTS], *self_out[MAX_PARTS];
    const char *cross_norm, *cross_query[MAX_PARTS], *cross_kv[MAX_PARTS], *cross_out[MAX_PARTS];
    const char *feed_norm, *feed_in[MAX_PARTS], *feed_out[MAX_PARTS];
    const char *gated_in[MAX_PARTS]; /* for feed_in: the gate, then what it scales */
} LayerNames;

typedef struct {
    const char *embedding, *positions, *embedding_norm, *final_norm;
    const char *distances; /* the table that all its layers share */
    const char *layers;    /* followed by ".N." and a name from `layer` */
    const LayerNames *layer;
} StackNames;

struct Family {
    const char *model_type;
    const char *tokenizer_class;
    Description defaults;
    const ConfigKey *keys; /* ends with a NULL name */

    const char *optional_prefix; /* before all names but the head's; some checkpoints lack it */
    StackNames encoder, decoder;
    bool transposed;    /* layers store [inputs][outputs] */
    bool one_embedding; /* serves both stacks, even where the head is not tied to it */
    bool frozen_pad;    /* looking the padding token up gives its row no gradient */
    const char *head;
    const char *head_bias;         /* a whole tensor name; zero if the checkpoint lacks it */
    const char *const *tied_names; /* whole names that stand in for each other; ends with NULL */
    const char *const *ignored;    /* fnmatch patterns of tensors that mean nothing; likewise */
};

/* An unknown type is an error that lists the known ones. */
const Family *family_find(const char *model_type, Error *error);

/* Fills the fields that the keys of the description's family name. */
bool family_read_keys(const json_t *config, Description *description, Error *error);

/* As config.json has them. */
extern const char *const rope_kind_names[ROPE_KINDS];

extern const Family bart_family, gpt2_family, llama_family, m2m100_family, marian_family,
    mbart_family, qwen2_family, t5_family;
