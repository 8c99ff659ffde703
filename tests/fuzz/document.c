/* Any text through splitting, a fixture's tokenizer and assembly. The first four bytes choose the
 * tokenizer, the language and the two limits. */
#include <assert.h>

#include "runtime/text/characters.h"
#include "runtime/text/document.h"
#include "tests/fuzz/fuzz.h"

enum { CHOICE_BYTES = 4 };

static const struct {
    const char *folder, *class;
    bool lossless; /* decoding gives every text back */
} MODELS[] = {{FIXTURES "/gpt2", "GPT2Tokenizer", true},
              {FIXTURES "/llama", NULL, true},
              {FIXTURES "/qwen2"},
              {FIXTURES "/nllb"},
              {FIXTURES "/m2m100"},
              {FIXTURES "/marian", "MarianTokenizer"},
              {FIXTURES "/t5", "T5Tokenizer"},
              {FIXTURES "/madlad", "T5Tokenizer"}};
static const char *const CODES[] = {"", "en", "de", "el", "ru", "th"};

static Error error;

static const Tokenizer *tokenizer_of(size_t model) {
    static Tokenizer *opened[COUNT_OF(MODELS)];
    if (!opened[model]) {
        Repository *repository = repository_open(MODELS[model].folder, NULL, &error);
        assert(repository);
        opened[model] = tokenizer_open(repository, MODELS[model].class, &error);
        repository_close(repository);
    }
    assert(opened[model]);
    return opened[model];
}

static void check_round_trip(const Tokenizer *tokenizer, const int32_t *ids, size_t count,
                             Span text, bool lossless) {
    size_t bytes;
    AUTO_FREE char *decoded = tokenizer_decode(tokenizer, ids, count, &bytes, &error);
    assert(decoded && (!lossless || span_equal((Span){decoded, bytes}, text)));
}

/* Only letters that the model cannot read may be copied, and then there is a warning. */
static void check_gap(const Document *document, size_t begin, size_t end) {
    assert(begin <= end);
    Span gap = {document->text + begin, end - begin};
    for (size_t at = 0; !document->unreadable && at < gap.bytes;) {
        UChar32 code = text_next(gap, &at);
        assert(!character_is_letter(code) || character_is_attached(code));
    }
}

/* Each segment is translated as itself, or as nothing, and that must give the text back. */
static void check_document(const Document *document, const Splitting *splitting, bool lossless) {
    Span text = {document->text, document->bytes};
    Assembly assembly = {0};
    size_t end = 0;
    for (size_t i = 0; i < document->segment_count; i++) {
        Segment segment = document->segments[i];
        check_gap(document, end, segment.begin);
        Span part = span_slice(text, segment.begin, end = segment.end);
        assert(text_valid_bytes(part) == part.bytes && characters_have_letter(part));
        assert(segment.token_count <= (size_t)splitting->max_tokens);
        check_round_trip(splitting->tokenizer, document->tokens.ids + segment.first_token,
                         segment.token_count, part, lossless);
        LayerspanText translation = {part.data, i % 2 ? 0 : part.bytes};
        assert(document_write_segment(document, translation, &assembly, &error));
    }
    check_gap(document, end, text.bytes);
    assert(document_write_end(document, &assembly, &error));
    assert(span_equal((Span){assembly.data, assembly.bytes}, text));
    free(assembly.data);
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    if (size < CHOICE_BYTES)
        return false;
    size_t model = bytes[0] % COUNT_OF(MODELS);
    Splitting splitting = {.tokenizer = tokenizer_of(model),
                           .language = -1,
                           .code = CODES[bytes[1] % COUNT_OF(CODES)],
                           .sentences = bytes[1] < 192,
                           .max_tokens = 1 + bytes[2],
                           .max_chars = bytes[3] < 64 ? bytes[3] : 0};
    LayerspanText text = {(const char *)bytes + CHOICE_BYTES, size - CHOICE_BYTES};
    Document document = {0};
    bool ok = document_split(&document, &splitting, text, &error);
    if (ok)
        check_document(&document, &splitting, MODELS[model].lossless);
    document_release(&document);
    return ok || fuzz_refused(error.message);
}
