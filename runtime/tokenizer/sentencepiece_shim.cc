#include "runtime/tokenizer/sentencepiece_shim.h"

#include <cstdint>
#include <exception>
#include <new>
#include <sentencepiece_processor.h>

#include "base/memory.h"

struct SentencePiece {
    sentencepiece::SentencePieceProcessor processor;
};

namespace {

/* No exception may reach C. */
template <typename Body> bool guarded(Error *error, Body body) {
    try {
        return body();
    } catch (const std::bad_alloc &) {
        return memory_exhausted(error);
    } catch (const std::exception &problem) {
        return error_set(error, STATUS_FAILED, "SentencePiece failed: %s", problem.what());
    }
}

template <typename Result> bool succeeded(const Result &result, Error *error) {
    return result.ok() ||
           error_set(error, STATUS_FAILED, "SentencePiece failed: %s", result.ToString().c_str());
}

} // namespace

SentencePiece *sentencepiece_create(const char *model, size_t model_bytes, Error *error) {
    std::unique_ptr<SentencePiece> created;
    bool ok = guarded(error, [&] {
        created = std::make_unique<SentencePiece>();
        return created->processor.LoadFromSerializedProto({model, model_bytes}).ok() ||
               error_set(error, STATUS_INVALID, "SentencePiece cannot load this model");
    });
    return ok ? created.release() : nullptr;
}

void sentencepiece_destroy(SentencePiece *sentencepiece) {
    delete sentencepiece;
}

bool sentencepiece_split(const SentencePiece *sentencepiece, const char *text, size_t bytes,
                         TextSink *sink, void *user, Error *error) {
    return guarded(error, [&] {
        std::vector<std::string> pieces;
        bool ok = succeeded(sentencepiece->processor.Encode({text, bytes}, &pieces), error);
        for (const std::string &piece : pieces)
            ok = ok && sink(user, piece.data(), piece.size());
        return ok;
    });
}

bool sentencepiece_join(const SentencePiece *sentencepiece, PieceSource *source, size_t count,
                        TextSink *sink, void *user, Error *error) {
    return guarded(error, [&] {
        std::vector<std::string> pieces;
        for (size_t i = 0, bytes; i < count; i++) {
            const char *piece = source(user, i, &bytes);
            pieces.emplace_back(piece, bytes);
        }
        std::string text;
        return succeeded(sentencepiece->processor.Decode(pieces, &text), error) &&
               sink(user, text.data(), text.size());
    });
}
