#include "runtime/tokenizer/bpe.h"

#include "base/random.h"

enum { NONE = -1, MOST_MERGES = 1 << 24 };

typedef struct Symbol {
    int32_t id, previous, next;
    int32_t rank; /* of the merge with the next symbol */
} Symbol;

static Merge merge_of(const Vocabulary *vocabulary, Span piece, size_t left_bytes) {
    return (Merge){vocabulary_find(vocabulary, span_slice(piece, 0, left_bytes)),
                   vocabulary_find(vocabulary, span_slice(piece, left_bytes, piece.bytes)),
                   vocabulary_find(vocabulary, piece)};
}

static bool merge_is_known(Merge merge) {
    return merge.left >= 0 && merge.right >= 0 && merge.merged >= 0;
}

static bool push_merge(Bpe *bpe, Merge merge, Error *error) {
    if (bpe->count == MOST_MERGES)
        return error_set(error, STATUS_INVALID, "the limit is %d merges", MOST_MERGES);
    if (!memory_reserve(&bpe->merges, &bpe->capacity, bpe->count + 1, sizeof merge, error))
        return false;
    bpe->merges[bpe->count++] = merge;
    return true;
}

bool bpe_add(Bpe *bpe, const Vocabulary *vocabulary, Span piece, size_t left_bytes, Error *error) {
    Merge merge = merge_of(vocabulary, piece, left_bytes);
    if (!merge_is_known(merge))
        return error_set(error, STATUS_INVALID,
                         "the merge that makes \"%.*s\" needs a token that the vocabulary lacks",
                         SPAN_SHOWN(piece));
    return push_merge(bpe, merge, error);
}

bool bpe_add_implied(Bpe *bpe, const Vocabulary *vocabulary, Error *error) {
    for (size_t id = 0; id < vocabulary->id_count; id++) {
        Span piece = vocabulary_piece(vocabulary, id);
        for (size_t split = 1; split < piece.bytes; split++) {
            if (U8_IS_TRAIL(piece.data[split]))
                continue;
            Merge merge = merge_of(vocabulary, piece, split);
            if (merge_is_known(merge) && !push_merge(bpe, merge, error))
                return false;
        }
    }
    return true;
}

/* The slot that holds the pair, or the free one where it belongs. */
static uint32_t *find_slot(const Bpe *bpe, int32_t left, int32_t right) {
    for (size_t at = random_bits(vocabulary_hash_seed + left, right);; at++) {
        uint32_t *slot = &bpe->slots[at & (bpe->slot_count - 1)];
        if (!*slot ||
            (bpe->merges[*slot - 1].left == left && bpe->merges[*slot - 1].right == right))
            return slot;
    }
}

bool bpe_index(Bpe *bpe, Error *error) {
    for (bpe->slot_count = 1; bpe->slot_count <= 2 * bpe->count;)
        bpe->slot_count *= 2;
    if (!(bpe->slots = memory_alloc(bpe->slot_count, sizeof *bpe->slots, error)))
        return false;
    for (size_t rank = 0; rank < bpe->count; rank++)
        *find_slot(bpe, bpe->merges[rank].left, bpe->merges[rank].right) = rank + 1;
    return true;
}

void bpe_free(Bpe *bpe) {
    free(bpe->merges);
    free(bpe->slots);
}

/* The queue is a binary heap of rank << 32 | position: the best merge first, then the leftmost. */
static void queue_push(BpeScratch *scratch, uint64_t entry) {
    size_t at = scratch->queue_count++;
    for (; at > 0 && scratch->queue[(at - 1) / 2] > entry; at = (at - 1) / 2)
        scratch->queue[at] = scratch->queue[(at - 1) / 2];
    scratch->queue[at] = entry;
}

static uint64_t queue_pop(BpeScratch *scratch) {
    uint64_t *queue = scratch->queue;
    size_t count = --scratch->queue_count, at = 0;
    uint64_t best = queue[0], last = queue[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && queue[child + 1] < queue[child];
        if (last <= queue[child])
            break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    return best;
}

static void rank_symbol(const Bpe *bpe, BpeScratch *scratch, int32_t position) {
    Symbol *symbol = &scratch->symbols[position];
    symbol->rank = NONE;
    if (symbol->next != NONE)
        symbol->rank = (int32_t)*find_slot(bpe, symbol->id, scratch->symbols[symbol->next].id) - 1;
    if (symbol->rank != NONE)
        queue_push(scratch, (uint64_t)symbol->rank << 32 | (uint32_t)position);
}

static void merge_with_next(const Bpe *bpe, BpeScratch *scratch, int32_t position) {
    Symbol *left = &scratch->symbols[position], *right = &scratch->symbols[left->next];
    left->id = bpe->merges[left->rank].merged;
    left->next = right->next;
    right->rank = NONE;
    if (left->next != NONE)
        scratch->symbols[left->next].previous = position;
    rank_symbol(bpe, scratch, position);
    if (left->previous != NONE)
        rank_symbol(bpe, scratch, left->previous);
}

bool bpe_merge_word(const Bpe *bpe, BpeScratch *scratch, TokenList *tokens, size_t first,
                    Error *error) {
    int32_t count = tokens->count - first;
    if (count < 2)
        return true;
    /* A merge takes one entry off the queue and puts at most two on. */
    if (!memory_reserve(&scratch->symbols, &scratch->symbol_capacity, count, sizeof(Symbol),
                        error) ||
        !memory_reserve(&scratch->queue, &scratch->queue_capacity, 2 * (size_t)count,
                        sizeof(uint64_t), error))
        return false;
    Symbol *symbols = scratch->symbols;
    for (int32_t i = 0; i < count; i++)
        symbols[i] = (Symbol){tokens->ids[first + i], i - 1, i + 1 < count ? i + 1 : NONE, NONE};
    for (int32_t i = 0; i < count; i++)
        rank_symbol(bpe, scratch, i);
    while (scratch->queue_count > 0) {
        uint64_t entry = queue_pop(scratch);
        int32_t position = (int32_t)(uint32_t)entry;
        /* An entry whose symbols have changed since is dropped here, not searched for then. */
        if (symbols[position].rank == (int32_t)(entry >> 32))
            merge_with_next(bpe, scratch, position);
    }
    tokens->count = first;
    for (int32_t i = 0; i != NONE; i = symbols[i].next)
        tokens->ids[tokens->count++] = symbols[i].id;
    return true;
}

void bpe_scratch_free(BpeScratch *scratch) {
    free(scratch->symbols);
    free(scratch->queue);
}
