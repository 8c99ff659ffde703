#include "runtime/tokenizer/unigram.h"

#include <math.h>

#define WITHDRAWN (-INFINITY)

enum { UNKNOWN_PENALTY = 10 }; /* below the worst piece, as in SentencePiece */
enum { BITS_PER_TEXT_BYTE = 4 };

bool unigram_add(Unigram *unigram, Vocabulary *vocabulary, Span piece, double score, Error *error) {
    if (!isfinite(score))
        return error_set(error, STATUS_INVALID, "the score of \"%.*s\" must be a finite number",
                         SPAN_SHOWN(piece));
    if (!vocabulary_check_piece(piece, error) ||
        !vocabulary_add(vocabulary, piece, unigram->count, error) ||
        !memory_reserve(&unigram->scores, &unigram->capacity, unigram->count + 1, sizeof score,
                        error))
        return false;
    unigram->scores[unigram->count++] = score;
    unigram->unknown_score = fmin(unigram->unknown_score, score - UNKNOWN_PENALTY);
    return true;
}

/* Extends a hash by the character at `*at`, which moves past it. */
static uint64_t hash_next(uint64_t hash, Span text, size_t *at) {
    do
        hash = vocabulary_hash_byte(hash, text.data[(*at)++]);
    while (*at < text.bytes && U8_IS_TRAIL(text.data[*at]));
    return hash;
}

static size_t prefix_bit(const Unigram *unigram, uint64_t hash) {
    return (hash ^ (hash >> 32)) & (unigram->prefix_bits - 1);
}

/* The bits end a search about as soon as a trie would, and cost far less to build. */
bool unigram_index(Unigram *unigram, const Vocabulary *vocabulary, Error *error) {
    for (unigram->prefix_bits = 8;
         unigram->prefix_bits < BITS_PER_TEXT_BYTE * vocabulary->text.bytes;)
        unigram->prefix_bits *= 2;
    if (!(unigram->prefixes = memory_alloc(unigram->prefix_bits / 8, 1, error)))
        return false;
    for (size_t id = 0; id < unigram->count; id++) {
        Span piece = vocabulary_piece(vocabulary, id);
        uint64_t hash = vocabulary_hash_seed;
        for (size_t at = 0; at < piece.bytes;) {
            hash = hash_next(hash, piece, &at);
            size_t bit = prefix_bit(unigram, hash);
            unigram->prefixes[bit / 8] |= 1 << bit % 8;
        }
    }
    return true;
}

void unigram_free(Unigram *unigram) {
    free(unigram->scores);
    free(unigram->prefixes);
}

void unigram_withdraw(Unigram *unigram, int32_t id) {
    unigram->scores[id] = WITHDRAWN;
}

/* Of equal scores the first stays, which is the longer piece. */
static void offer(UnigramStep *from, int32_t id, size_t bytes, double score) {
    UnigramStep *best = from + bytes;
    if (best->bytes == 0 || from->score + score > best->score)
        *best = (UnigramStep){from->score + score, id, bytes};
}

static void offer_prefixes(const Unigram *unigram, const Vocabulary *vocabulary, const bool *barred,
                           Span rest, size_t character_bytes, UnigramStep *from) {
    bool known = false;
    uint64_t hash = vocabulary_hash_seed;
    for (size_t bytes = 0; bytes < rest.bytes;) {
        hash = hash_next(hash, rest, &bytes);
        size_t bit = prefix_bit(unigram, hash);
        if (!(unigram->prefixes[bit / 8] & 1 << bit % 8))
            break;
        int32_t id = vocabulary_find_hashed(vocabulary, span_slice(rest, 0, bytes), hash);
        if (id < 0 || (size_t)id >= unigram->count || unigram->scores[id] == WITHDRAWN ||
            (barred && barred[id]))
            continue;
        offer(from, id, bytes, unigram->scores[id]);
        known |= bytes == character_bytes;
    }
    if (!known)
        offer(from, -1, character_bytes, unigram->unknown_score);
}

bool unigram_split(const Unigram *unigram, const Vocabulary *vocabulary, const bool *barred,
                   Span word, UnigramPath *path, Error *error) {
    if (!memory_reserve(&path->steps, &path->capacity, word.bytes + 1, sizeof(UnigramStep), error))
        return false;
    UnigramStep *steps = memset(path->steps, 0, (word.bytes + 1) * sizeof *steps);
    for (size_t begin = 0, end = 0; begin < word.bytes; begin = end) {
        text_next(word, &end);
        offer_prefixes(unigram, vocabulary, barred, span_slice(word, begin, word.bytes),
                       end - begin, &steps[begin]);
    }
    /* So far a step is at the index where it ends. */
    UnigramStep step = steps[word.bytes];
    for (size_t at = word.bytes; at > 0;) {
        at -= step.bytes;
        UnigramStep earlier = steps[at];
        steps[at] = step;
        step = earlier;
    }
    return true;
}
