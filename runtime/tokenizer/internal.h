/* What a tokenizer is made of. Text flows: added tokens, normaliser, added tokens again, pipeline.
 */
#pragma once

#include "base/json.h"
#include "runtime/tokenizer/added_tokens.h"
#include "runtime/tokenizer/bpe.h"
#include "runtime/tokenizer/charsmap.h"
#include "runtime/tokenizer/sentencepiece_shim.h"
#include "runtime/tokenizer/unigram.h"
#include "runtime/tokenizer/words.h"

#define SPACE_MARK span_of("\u2581")

/* What opening has read so far. */
typedef struct {
    Repository *repository;
    json_t *config;       /* tokenizer_config.json, with special_tokens_map.json folded in */
    json_t *added_tokens; /* as tokenizer.json lists them, or NULL */
} Sources;

/* The state of one tokenizer_encode_input call. */
typedef struct {
    const Tokenizer *tokenizer;
    TokenList *tokens;
    TokenList *unknown; /* or NULL; it takes the code points that the vocabulary lacks */
    Buffer text;        /* the parts, joined */
    Buffer is_plain;    /* a flag for each byte of `text` */
    bool plain;         /* the stretch at hand holds plain text, and must give no special token */
    bool is_target;
    Buffer normalized, spaced, piece;
    BpeScratch scratch;
    UnigramPath path;
    Error *error;
} Encoding;

typedef bool TextEncoder(Encoding *encoding, Span text);

/* One way to split text into pieces and to join them again. */
typedef struct {
    const char *model_type; /* in tokenizer.json, or NULL if it reads no such file */
    bool (*load)(Tokenizer *tokenizer, Sources *sources, Error *error);
    /* `text` is normalised, not empty, and free of added tokens. */
    bool (*encode)(Encoding *encoding, Span text);
    bool (*decode)(const Tokenizer *tokenizer, const Span *pieces, size_t count, Buffer *text,
                   Error *error);
} Pipeline;

extern const Pipeline BYTE_LEVEL_PIPELINE, METASPACE_PIPELINE, UNIGRAM_PIPELINE,
    SENTENCEPIECE_PIPELINE;

/* A place in a model input. The first SLOT_NAMED_COUNT are special tokens that a config names. */
typedef enum {
    SLOT_BOS,
    SLOT_EOS,
    SLOT_UNK,
    SLOT_SEP,
    SLOT_PAD,
    SLOT_CLS,
    SLOT_MASK,
    SLOT_NAMED_COUNT,
    SLOT_OPENING = SLOT_NAMED_COUNT, /* these two are a post-processor's */
    SLOT_CLOSING,
    SLOT_FIXED_COUNT,
    SLOT_LANGUAGE = SLOT_FIXED_COUNT,
    SLOT_TEXT,
} Slot;

typedef struct {
    int count;
    Slot slots[3];
} Template;

typedef struct {
    const char *codes;        /* separated by spaces, in the order of their ids */
    const char *default_code; /* the source language, unless the config names one */
    const char *affix;        /* a token is its code with this on both sides */
    const char *shape;        /* a glob for the tokens, those added in fine-tuning included */
} Languages;

/* Appends `text` with the punctuation that a model was trained on. */
typedef bool Punctuator(Span text, Buffer *out, Error *error);

/* What a tokenizer class of Transformers fixes in code, whatever the files say. */
typedef struct {
    const char *name, *aliases[2];
    const Pipeline *pipeline;
    const char *model_file;        /* SentencePiece's */
    const char *target_model_file; /* where targets are split differently */
    const WordPattern *words; /* with vocab.json and merges.txt; NULL if it needs tokenizer.json */
    const char *specials[SLOT_NAMED_COUNT]; /* unless the config names others */
    bool fairseq_ids;                       /* the model file's pieces follow four special tokens */
    bool composes;                          /* it normalises to NFC */
    bool strips_right, drops_white_space;   /* at the end of a text; between words */
    bool mask_strips,
        mask_normalized;          /* it swallows space before it; it is found after normalising */
    bool sentinels;               /* it has <extra_id_0> and so on */
    bool leading_tag;             /* a text may start with a token such as >>fra<< */
    bool chats;                   /* its checkpoints may have a chat_template.jinja */
    Punctuator *punctuate;        /* for plain text, or NULL */
    Template input, legacy_input; /* the second is for legacy_behaviour, if it has slots */
    const Languages *languages;   /* or NULL */
} TokenizerClass;

typedef struct {
    char *code;
    int32_t id;
} Language;

struct Tokenizer {
    const TokenizerClass *class;
    json_t *config;
    Template input;
    Vocabulary vocabulary; /* with the added tokens */
    bool *special;         /* [vocabulary.id_count] */
    int32_t slot_ids[SLOT_FIXED_COUNT];
    AddedTokens raw_tokens, normalized_tokens;
    Charsmap charsmap;
    Language *languages;
    size_t language_count, language_capacity;
    char *default_language;

    /* Each pipeline fills what it needs. */
    Bpe bpe;
    Unigram unigram;
    const WordPattern *words;
    size_t whole_word_count; /* a word that is one of so many first pieces needs no merges */
    int32_t byte_ids[256];
    bool spells_bytes, composes, isolates_digits, add_prefix_space, clean_up_spaces;
    bool drops_white_space;
    SentencePiece *sentencepiece, *target_sentencepiece;
};

/* encode.c. Notes that a character has no token. */
bool encoding_note_unknown(Encoding *encoding, Span character);

/* The same, and pushes the unknown token unless the word, which began at token `word_first`, ends
 * with one. */
bool encoding_push_unknown(Encoding *encoding, Span character, size_t word_first);

/* normalize.c. Replaces the contents of `normalized`. */
bool text_normalize(const Tokenizer *tokenizer, Span text, Buffer *normalized, Error *error);

/* punctuation.c. Moses' normaliser, and the replacements of OPUS-MT's preprocessing. */
Punctuator punctuation_normalize, punctuation_replace;

/* metaspace.c. Loading reads tokenizer.json, or else the class's model file. */
bool metaspace_load(Tokenizer *tokenizer, Sources *sources, Error *error);
bool metaspace_split(Encoding *encoding, Span text, TextEncoder *encode_word);
bool metaspace_decode(const Tokenizer *tokenizer, const Span *pieces, size_t count, Buffer *text,
                      Error *error);

/* classes.c. A trailing "Fast" is ignored. */
const TokenizerClass *tokenizer_class_find(const char *name, Error *error);

/* specials.c. Reads the added tokens, special tokens and languages, once the pipeline has loaded.
 */
bool specials_load(Tokenizer *tokenizer, const Sources *sources, Error *error);

/* sources.c */
typedef bool FileParser(Tokenizer *tokenizer, Sources *sources, Span contents, Error *error);

/* Runs `parse` on a file. One that is missing is an error unless `found` is there to say so. */
bool sources_parse(Sources *sources, const char *file, FileParser *parse, Tokenizer *tokenizer,
                   bool *found, Error *error);

/* The object in a small file, or an empty one if the file is missing. The caller owns it. */
json_t *sources_read_object(const Sources *sources, const char *file, Error *error);

/* tokenizer_json.c and model_proto.c. All fill the vocabulary or the merges. */
FileParser parse_tokenizer_json, parse_vocab_json, parse_merges_txt, parse_model_proto;

/* model_proto.c. libsentencepiece trusts its model, so it gets only a copy that this has checked.
 */
bool model_proto_vet(Span model, Buffer *vetted, Error *error);

/* components.c. `model` and `root` are tokenizer.json without its two large tables. */
bool components_check_model(const TokenizerClass *class, json_t *model, Error *error);
bool components_load(Tokenizer *tokenizer, json_t *root, json_t *model, Error *error);
bool components_refuse(const char *name, const json_t *value, Error *error);

/* The steps of a Sequence, which are under `key`; any other component is its own only step. NULL
 * after the last. */
const json_t *components_step(const json_t *component, const char *key, size_t index);

/* post_processor.c. Reads the tokens that go around a text, for a class that has none of its own.
 * Their ids are checked once the added tokens are there. */
bool post_processor_load(Tokenizer *tokenizer, const json_t *processor, Error *error);
bool post_processor_check(const Tokenizer *tokenizer, Error *error);

static inline bool is_tag(Span piece) {
    return span_starts_with(piece, span_of(">>")) && span_ends_with(piece, span_of("<<"));
}

static inline Span span_of_json(const json_t *string) {
    return json_is_string(string) ? (Span){json_string_value(string), json_string_length(string)}
                                  : span_of("");
}

static inline bool json_member_is(const json_t *object, const char *key, const char *text) {
    return span_equal(span_of_json(json_object_get(object, key)), span_of(text));
}

static inline bool json_flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}
