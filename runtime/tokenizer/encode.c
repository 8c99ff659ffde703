/* Encoding, around whichever pipeline the class has. */
#include "runtime/tokenizer/internal.h"

bool encoding_note_unknown(Encoding *encoding, Span character) {
    return !encoding->unknown ||
           token_list_push(encoding->unknown, text_after(character, 0), encoding->error);
}

bool encoding_push_unknown(Encoding *encoding, Span character, size_t word_first) {
    TokenList *tokens = encoding->tokens;
    int32_t unknown = encoding->tokenizer->slot_ids[SLOT_UNK];
    bool fused = tokens->count > word_first && tokens->ids[tokens->count - 1] == unknown;
    return encoding_note_unknown(encoding, character) &&
           (fused || token_list_push(tokens, unknown, encoding->error));
}

/* Whether a stretch of the joined text has a byte from a part of this kind. */
static bool holds(const Encoding *encoding, Span stretch, bool plain) {
    const char *flags = encoding->is_plain.data + (stretch.data - encoding->text.data);
    return memchr(flags, plain, stretch.bytes) != NULL;
}

static bool counts_in_joined_text(const void *user, int32_t id, Span match) {
    const Encoding *encoding = user;
    return !encoding->tokenizer->special[id] || !holds(encoding, match, true);
}

static bool counts_in_normalized_text(const void *user, int32_t id, Span match) {
    (void)match;
    const Encoding *encoding = user;
    return !encoding->tokenizer->special[id] || !encoding->plain;
}

static bool encode_around(Encoding *encoding, const AddedTokens *added, TokenFilter *counts,
                          TextEncoder *encode_between, Span text) {
    while (text.bytes > 0) {
        Span before;
        int32_t id = added_tokens_cut(added, counts, encoding, &text, &before);
        if ((before.bytes > 0 && !encode_between(encoding, before)) ||
            (id >= 0 && !token_list_push(encoding->tokens, id, encoding->error)))
            return false;
    }
    return true;
}

static bool normalize_and_encode(Encoding *encoding, Span text) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    encoding->plain = holds(encoding, text, true);
    return text_normalize(tokenizer, text, &encoding->normalized, encoding->error) &&
           encode_around(encoding, &tokenizer->normalized_tokens, counts_in_normalized_text,
                         tokenizer->class->pipeline->encode, buffer_span(&encoding->normalized));
}

static bool take_leading_tag(Encoding *encoding, Span *text) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    const char *closing = memmem(text->data, text->bytes, "<<", 2);
    Span tag = span_slice(*text, 0, closing ? closing + 2 - text->data : 0);
    if (!is_tag(tag) || holds(encoding, tag, true))
        return true;
    *text = span_slice(*text, tag.bytes, text->bytes);
    int32_t id = vocabulary_find(&tokenizer->vocabulary, tag);
    return token_list_push(encoding->tokens, id < 0 ? tokenizer->slot_ids[SLOT_UNK] : id,
                           encoding->error);
}

/* Normalising loses the borders between parts. So where both kinds meet, the tokens that are
 * otherwise found after it are looked for before it too. */
static bool encode_stretch(Encoding *encoding, Span text) {
    if (encoding->tokenizer->class->leading_tag && !take_leading_tag(encoding, &text))
        return false;
    if (holds(encoding, text, true) && holds(encoding, text, false))
        return encode_around(encoding, &encoding->tokenizer->normalized_tokens,
                             counts_in_joined_text, normalize_and_encode, text);
    return normalize_and_encode(encoding, text);
}

static bool encode_slot(Encoding *encoding, Slot slot, int32_t language) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    if (slot == SLOT_TEXT)
        return encode_around(encoding, &tokenizer->raw_tokens, counts_in_joined_text,
                             encode_stretch, buffer_span(&encoding->text));
    if (slot != SLOT_LANGUAGE)
        return token_list_push(encoding->tokens, tokenizer->slot_ids[slot], encoding->error);
    if (language < 0 &&
        !tokenizer_language(tokenizer, tokenizer->default_language, &language, encoding->error))
        return error_wrap(encoding->error, "the default source language");
    return token_list_push(encoding->tokens, language, encoding->error);
}

static bool append_part(Encoding *encoding, InputPart part) {
    Buffer *joined = &encoding->text, *flags = &encoding->is_plain;
    Span text = {part.text, part.bytes};
    Punctuator *punctuate = part.plain ? encoding->tokenizer->class->punctuate : NULL;
    if (!text_check(text, encoding->error) ||
        !(punctuate ? punctuate(text, joined, encoding->error)
                    : buffer_append(joined, text, encoding->error)) ||
        !memory_reserve(&flags->data, &flags->capacity, joined->bytes + 1, 1, encoding->error))
        return false;
    memset(flags->data + flags->bytes, part.plain, joined->bytes - flags->bytes);
    flags->bytes = joined->bytes;
    return true;
}

bool tokenizer_encode_input(const Tokenizer *tokenizer, const TokenizerInput *input,
                            TokenList *tokens, Error *error) {
    static const Template BARE = {1, {SLOT_TEXT}};
    const Template *template = input->bare ? &BARE : &tokenizer->input;
    Encoding encoding = {tokenizer, tokens, input->unknown, .is_target = input->is_target,
                         .error = error};
    size_t first = tokens->count, bytes = 0;
    for (size_t i = 0; i < input->part_count; i++)
        bytes += input->parts[i].bytes;
    bool ok = text_check_size(bytes, error);
    for (size_t i = 0; ok && i < input->part_count; i++)
        ok = append_part(&encoding, input->parts[i]);
    for (int i = 0; ok && i < template->count; i++)
        ok = encode_slot(&encoding, template->slots[i], input->language);
    if (!ok)
        tokens->count = first;
    buffer_free(&encoding.text);
    buffer_free(&encoding.is_plain);
    buffer_free(&encoding.normalized);
    buffer_free(&encoding.spaced);
    buffer_free(&encoding.piece);
    free(encoding.path.steps);
    bpe_scratch_free(&encoding.scratch);
    return ok;
}
