#include "runtime/tokenizer/vocabulary.h"

#include <sys/random.h>

enum { MOST_TOKEN_BYTES = 4096 };

uint64_t vocabulary_hash_seed = 0xcbf29ce484222325;

/* Should it fail, the fixed seed does for every file that is not made to collide. */
__attribute__((constructor)) static void choose_seed(void) {
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        vocabulary_hash_seed = seed;
}

static uint64_t hash_piece(Span piece) {
    uint64_t hash = vocabulary_hash_seed;
    for (size_t i = 0; i < piece.bytes; i++)
        hash = vocabulary_hash_byte(hash, piece.data[i]);
    return hash;
}

/* The slot that holds `piece`, or the free one where it belongs. */
static uint32_t *find_hashed_slot(const Vocabulary *vocabulary, Span piece, uint64_t hash) {
    for (size_t at = hash ^ (hash >> 32);; at++) {
        uint32_t *slot = &vocabulary->slots[at & (vocabulary->slot_count - 1)];
        if (!*slot || span_equal(vocabulary_piece(vocabulary, *slot - 1), piece))
            return slot;
    }
}

static uint32_t *find_slot(const Vocabulary *vocabulary, Span piece) {
    return find_hashed_slot(vocabulary, piece, hash_piece(piece));
}

/* Keeps the table at most half full. */
static bool grow_slots(Vocabulary *vocabulary, Error *error) {
    if (2 * vocabulary->id_count <= vocabulary->slot_count)
        return true;
    size_t count = 64;
    while (count < 2 * vocabulary->id_count)
        count *= 2;
    uint32_t *slots = memory_alloc(count, sizeof *slots, error);
    if (!slots)
        return false;
    free(vocabulary->slots);
    vocabulary->slots = slots;
    vocabulary->slot_count = count;
    for (size_t id = 0; id < vocabulary->id_count; id++)
        if (vocabulary->pieces[id].bytes)
            *find_slot(vocabulary, vocabulary_piece(vocabulary, id)) = id + 1;
    return true;
}

static bool make_room(Vocabulary *vocabulary, size_t id, Error *error) {
    if (!memory_reserve(&vocabulary->pieces, &vocabulary->capacity, id + 1, sizeof(Piece), error))
        return false;
    while (vocabulary->id_count <= id)
        vocabulary->pieces[vocabulary->id_count++] = (Piece){0};
    return grow_slots(vocabulary, error);
}

bool vocabulary_add(Vocabulary *vocabulary, Span piece, int64_t id, Error *error) {
    if (id < 0 || id >= VOCABULARY_MOST_IDS)
        return error_set(error, STATUS_INVALID, "token \"%.*s\" has id %lld; ids go from 0 to %d",
                         SPAN_SHOWN(piece), (long long)id, VOCABULARY_MOST_IDS - 1);
    if (piece.bytes == 0)
        return error_set(error, STATUS_INVALID, "token %d is empty", (int)id);
    if (piece.bytes > MOST_TOKEN_BYTES)
        return error_set(error, STATUS_INVALID, "token %d has %zu bytes; the limit is %d", (int)id,
                         piece.bytes, MOST_TOKEN_BYTES);
    if (!make_room(vocabulary, id, error))
        return false;
    if (vocabulary->pieces[id].bytes)
        return error_set(error, STATUS_INVALID, "two tokens have id %d", (int)id);
    uint32_t *slot = find_slot(vocabulary, piece);
    if (*slot)
        return error_set(error, STATUS_INVALID, "token \"%.*s\" is listed twice",
                         SPAN_SHOWN(piece));
    Piece stored = {vocabulary->text.bytes, piece.bytes};
    if (!buffer_append(&vocabulary->text, piece, error))
        return false;
    vocabulary->pieces[id] = stored;
    *slot = id + 1;
    return true;
}

void vocabulary_free(Vocabulary *vocabulary) {
    buffer_free(&vocabulary->text);
    free(vocabulary->pieces);
    free(vocabulary->slots);
}

bool vocabulary_check_piece(Span piece, Error *error) {
    return (piece.bytes <= VOCABULARY_MOST_SOUGHT_BYTES &&
            text_valid_bytes(piece) == piece.bytes) ||
           error_set(error, STATUS_INVALID, "a piece must be UTF-8 of at most %d bytes",
                     VOCABULARY_MOST_SOUGHT_BYTES);
}

int32_t vocabulary_find_hashed(const Vocabulary *vocabulary, Span piece, uint64_t hash) {
    return vocabulary->slots ? (int32_t)*find_hashed_slot(vocabulary, piece, hash) - 1 : -1;
}

int32_t vocabulary_find(const Vocabulary *vocabulary, Span piece) {
    return vocabulary_find_hashed(vocabulary, piece, hash_piece(piece));
}

Span vocabulary_piece(const Vocabulary *vocabulary, int32_t id) {
    if (id < 0 || (size_t)id >= vocabulary->id_count || !vocabulary->pieces[id].bytes)
        return span_of("");
    Piece piece = vocabulary->pieces[id];
    return (Span){vocabulary->text.data + piece.offset, piece.bytes};
}
