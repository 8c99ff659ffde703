/* The components that tokenizer.json describes. As in Transformers, the class decides the pipeline
 * and the file gives only the charsmap. A file that describes another pipeline is refused. */
#include <resolv.h>

#include "runtime/tokenizer/internal.h"

static bool refuse(const char *name, const json_t *value, Error *error) {
    AUTO_FREE char *shown = json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    const char *type = json_string_value(json_object_get(value, "type"));
    return error_set(error, STATUS_INVALID, "unsupported %s%s%s: %.200s", name, type ? " " : "",
                     type ? type : "", shown ? shown : "null");
}

static bool is_absent(const json_t *value) {
    return !value || json_is_null(value);
}

static bool is_unset(const json_t *value) {
    return is_absent(value) || json_is_false(value) ||
           (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_number(value) && json_number_value(value) == 0);
}

bool components_check_model(json_t *model, Error *error) {
    static const char *const OPTIONS[] = {"dropout", "continuing_subword_prefix",
                                          "end_of_word_suffix", "byte_fallback", "ignore_merges"};
    json_t *type = json_object_get(model, "type");
    if (type && !json_member_is(model, "type", "BPE"))
        return refuse("model type", type, error);
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        if (!is_unset(json_object_get(model, OPTIONS[i])))
            return refuse(OPTIONS[i], json_object_get(model, OPTIONS[i]), error);
    return true;
}

static bool load_charsmap(Charsmap *charsmap, const json_t *base64, Error *error) {
    Span text = span_of_json(base64);
    AUTO_FREE char *blob = memory_alloc(text.bytes, 1, error);
    if (!blob)
        return false;
    int bytes = b64_pton(text.data, (unsigned char *)blob, text.bytes);
    if (bytes < 0)
        return error_set(error, STATUS_INVALID, "precompiled_charsmap is not base64");
    return charsmap_load(charsmap, (Span){blob, bytes}, error);
}

static bool load_normalizer_step(Charsmap *charsmap, const json_t *step, Error *error) {
    if (json_member_is(step, "type", "Precompiled") && !charsmap->units)
        return load_charsmap(charsmap, json_object_get(step, "precompiled_charsmap"), error);
    /* Versions of Transformers have written the handling of spaces in several ways. */
    bool handles_spaces = json_member_is(step, "type", "Strip") ||
                          (json_member_is(step, "type", "Replace") &&
                           json_member_is(json_object_get(step, "pattern"), "Regex", " {2,}"));
    return handles_spaces || refuse("normalizer", step, error);
}

static bool load_normalizer(Tokenizer *tokenizer, const json_t *normalizer, Error *error) {
    if (is_absent(normalizer))
        return true;
    if (tokenizer->class->pipeline != &METASPACE_PIPELINE)
        return refuse("normalizer", normalizer, error);
    if (!json_member_is(normalizer, "type", "Sequence"))
        return load_normalizer_step(&tokenizer->charsmap, normalizer, error);
    const json_t *steps = json_object_get(normalizer, "normalizers");
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (!load_normalizer_step(&tokenizer->charsmap, json_array_get(steps, i), error))
            return false;
    return true;
}

static bool is_plain_metaspace(const json_t *splitter) {
    return json_member_is(splitter, "type", "Metaspace") &&
           json_member_is(splitter, "replacement", "\u2581") &&
           !json_is_false(json_object_get(splitter, "add_prefix_space")) &&
           !json_is_false(json_object_get(splitter, "split")) &&
           (!json_object_get(splitter, "prepend_scheme") ||
            json_member_is(splitter, "prepend_scheme", "always"));
}

static bool is_plain_byte_level(const json_t *splitter) {
    return json_member_is(splitter, "type", "ByteLevel") &&
           !json_is_false(json_object_get(splitter, "use_regex"));
}

static bool check_splitter(const TokenizerClass *class, const json_t *root, const char *name,
                           Error *error) {
    const json_t *splitter = json_object_get(root, name);
    bool plain = class->pipeline == &METASPACE_PIPELINE ? is_plain_metaspace(splitter)
                                                        : is_plain_byte_level(splitter);
    return plain || refuse(name, splitter, error);
}

/* A class that wraps the text overrides the file's post-processor. Under any other it would count.
 */
static bool check_post_processor(const TokenizerClass *class, const json_t *step, Error *error) {
    bool adds_nothing = is_absent(step) || json_member_is(step, "type", "ByteLevel") ||
                        (json_member_is(step, "type", "TemplateProcessing") &&
                         json_array_size(json_object_get(step, "single")) == 1);
    return class->input.count > 1 || adds_nothing || refuse("post_processor", step, error);
}

bool components_load(Tokenizer *tokenizer, json_t *root, Error *error) {
    const TokenizerClass *class = tokenizer->class;
    return load_normalizer(tokenizer, json_object_get(root, "normalizer"), error) &&
           check_splitter(class, root, "pre_tokenizer", error) &&
           check_splitter(class, root, "decoder", error) &&
           check_post_processor(class, json_object_get(root, "post_processor"), error);
}
