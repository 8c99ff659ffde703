#include "runtime/tokenizer/charsmap.h"

#include "runtime/tokenizer/breaks.h"

/* Longer clusters are looked up one code point at a time. */
enum { MAX_WHOLE_CLUSTER_BYTES = 5 };

/* The first is also the room that libsentencepiece has for a text's matching prefixes. */
enum { MOST_KEY_BYTES = 32, MOST_GROWTH = 16 };
#define MOST_BLOB_BYTES (4 * MIB)

/* A unit holds a label in its low byte, a has-value bit, a shift bit and its children's offset. A
 * unit with the top bit set holds a value instead. A node's child is at its index ^ the label. */
#define IS_VALUE 0x80000000u
#define HAS_VALUE 0x100u
#define LABEL 0xffu

static uint32_t children_offset(uint32_t unit) {
    return unit >> 10 << (unit & 0x200 ? 8 : 0);
}

static bool refuse(const char *rule, Error *error) {
    return error_set(error, STATUS_INVALID, "the charsmap is damaged: %s", rule);
}

static bool check_node(const Charsmap *charsmap, size_t node, Error *error) {
    return (node | LABEL) < charsmap->unit_count || refuse("its trie leads outside itself", error);
}

static bool check_replacement(const Charsmap *charsmap, size_t node, size_t key_bytes,
                              Error *error) {
    Span all = buffer_span(&charsmap->replacements);
    size_t offset = charsmap->units[node] & ~IS_VALUE, most = MOST_GROWTH * key_bytes;
    if (offset >= all.bytes || U8_IS_TRAIL(all.data[offset]))
        return refuse("a rule has no replacement", error);
    return strnlen(all.data + offset, most + 1) <= most ||
           error_set(error, STATUS_INVALID, "the charsmap may make text at most %d times longer",
                     MOST_GROWTH);
}

/* Follows every key at once, a byte at a time, so that no look-up needs a check. Nodes are shared,
 * so each has a bit for every length of key that reaches it. */
static bool check_trie(const Charsmap *charsmap, Error *error) {
    size_t root = children_offset(charsmap->units[0]), count = charsmap->unit_count;
    AUTO_FREE uint64_t *depths = memory_alloc(count + LABEL, sizeof *depths, error);
    if (!depths || !check_node(charsmap, root, error))
        return false;
    depths[root] = 1;
    for (size_t depth = 0, deepest = 0; depth == deepest; depth++) {
        if (depth > MOST_KEY_BYTES)
            return error_set(error, STATUS_INVALID, "the charsmap's keys may have at most %d bytes",
                             MOST_KEY_BYTES);
        for (size_t i = 0; i < count; i++) {
            uint32_t unit = charsmap->units[i];
            if ((unit & IS_VALUE) || !(depths[i ^ (unit & LABEL)] >> depth & 1))
                continue;
            size_t node = i ^ children_offset(unit);
            deepest = depth + 1;
            if (!check_node(charsmap, node, error) ||
                ((unit & HAS_VALUE) && !check_replacement(charsmap, node, deepest, error)))
                return false;
            depths[node] |= (uint64_t)1 << deepest;
        }
    }
    return true;
}

bool charsmap_load(Charsmap *charsmap, Span blob, Error *error) {
    if (blob.bytes > MOST_BLOB_BYTES)
        return error_set(error, STATUS_INVALID, "the charsmap has %s, and the limit is %s",
                         size_text(blob.bytes).text, size_text(MOST_BLOB_BYTES).text);
    uint32_t trie_bytes = 0;
    if (blob.bytes >= sizeof trie_bytes)
        memcpy(&trie_bytes, blob.data, sizeof trie_bytes);
    size_t trie_end = sizeof trie_bytes + trie_bytes;
    if (trie_bytes == 0 || trie_bytes % sizeof(uint32_t) != 0 || trie_end >= blob.bytes)
        return error_set(error, STATUS_INVALID,
                         "the charsmap is damaged: %zu bytes cannot hold a trie of %u", blob.bytes,
                         trie_bytes);
    Span replacements = span_slice(blob, trie_end, blob.bytes);
    if (blob.data[blob.bytes - 1] != '\0' || text_valid_bytes(replacements) < replacements.bytes)
        return refuse("its replacements must be UTF-8 and end with NUL", error);
    if (!(charsmap->units = memory_alloc(trie_bytes, 1, error)))
        return false;
    memcpy(charsmap->units, blob.data + sizeof trie_bytes, trie_bytes);
    charsmap->unit_count = trie_bytes / sizeof(uint32_t);
    return buffer_append(&charsmap->replacements, replacements, error) &&
           check_trie(charsmap, error);
}

void charsmap_free(Charsmap *charsmap) {
    free(charsmap->units);
    buffer_free(&charsmap->replacements);
}

/* The replacement of the shortest prefix of `key` that has one, or NULL. */
static const char *find_replacement(const Charsmap *charsmap, Span key) {
    size_t node = children_offset(charsmap->units[0]);
    for (size_t i = 0; i < key.bytes && key.data[i]; i++) {
        uint8_t label = key.data[i];
        uint32_t unit = charsmap->units[node ^ label];
        if ((unit & (IS_VALUE | LABEL)) != label)
            return NULL;
        node ^= label ^ children_offset(unit);
        if (unit & HAS_VALUE)
            return charsmap->replacements.data + (charsmap->units[node] & ~IS_VALUE);
    }
    return NULL;
}

static bool append_cluster(const Charsmap *charsmap, Span cluster, Buffer *out, Error *error) {
    const char *whole =
        cluster.bytes <= MAX_WHOLE_CLUSTER_BYTES ? find_replacement(charsmap, cluster) : NULL;
    if (whole)
        return buffer_append(out, span_of(whole), error);
    for (size_t begin = 0, end = 0; begin < cluster.bytes; begin = end) {
        text_next(cluster, &end);
        Span character = span_slice(cluster, begin, end);
        const char *replacement = find_replacement(charsmap, character);
        if (!buffer_append(out, replacement ? span_of(replacement) : character, error))
            return false;
    }
    return true;
}

static bool append_clusters(const Charsmap *charsmap, Span text, Buffer *out, Error *error) {
    AUTO_BREAKS clusters = {0};
    bool ok = breaks_open(&clusters, UBRK_CHARACTER, text, error);
    for (size_t begin = 0, end = 0; ok && begin < text.bytes; begin = end)
        ok = breaks_next(&clusters, &end, error) &&
             append_cluster(charsmap, span_slice(text, begin, end), out, error);
    return ok;
}

bool charsmap_normalize(const Charsmap *charsmap, Span text, Buffer *normalized, Error *error) {
    normalized->bytes = 0;
    return charsmap->units ? append_clusters(charsmap, text, normalized, error)
                           : buffer_append(normalized, text, error);
}
