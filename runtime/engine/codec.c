#include "runtime/engine/codec.h"

#include <string.h>
#include <sys/param.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "base/memory.h"

static bool read_directions(Codec *codec, Repository *repository, int32_t forced_token,
                            Error *error) {
    AUTO_FREE char *path = NULL;
    if (!repository_find(repository, "config.json", &path, error))
        return false;
    json_auto_t *config = path ? json_read_object(path, error) : NULL;
    DirectionClues clues = {repository_name(repository_base(repository)), config, codec->tokenizer,
                            forced_token};
    return (config || !path) && directions_read(&codec->directions, &clues, error);
}

bool codec_open(Codec *codec, const Blueprint *blueprint, int32_t forced_token, Error *error) {
    const Description *model = &blueprint->program->description;
    codec->tokenizer =
        tokenizer_open(blueprint->repository, description_tokenizer_class(model), error);
    if (!codec->tokenizer)
        return false;
    return model->encoder.layers
               ? read_directions(codec, blueprint->repository, forced_token, error)
               : chat_read(&codec->chat, codec->tokenizer, error);
}

void codec_close(Codec *codec) {
    directions_release(&codec->directions);
    chat_release(&codec->chat);
    if (codec->tokenizer)
        tokenizer_close(codec->tokenizer);
}

static bool apply_languages(const Codec *codec, const Options *options, Task *task, Error *error) {
    const Directions *directions = &codec->directions;
    const char *names[SIDES] = {options->texts[OPTION_FROM], options->texts[OPTION_TO]};
    if (options->texts[OPTION_TRANSLATE])
        task->asked_to_translate = options_flag(options, OPTION_TRANSLATE);
    if (!task->asked_to_translate)
        task->asked = (Direction){0};
    task->asked_to_translate |= names[SIDE_SOURCE] || names[SIDE_TARGET];
    task->direction = (Direction){0};
    if (!codec_translates(codec))
        return !task->asked_to_translate ||
               error_set(error, STATUS_INVALID,
                         "this model has no language codes, so it does not translate; use "
                         "`generate`, without --from and --to");
    for (Side side = 0; side < SIDES; side++)
        if (names[side] && !directions_choose(directions, side, names[side], &task->asked, error))
            return false;
    /* A raw text can bring a prefix of its own, but not a forced token. */
    bool optional = directions->other_tasks || (task->raw && !directions->by_tokens);
    task->translates = task->asked_to_translate || !optional;
    task->direction = task->asked;
    return !task->translates || directions_complete(directions, &task->direction, error);
}

static bool apply_chat(const Codec *codec, const Options *options, Task *task, Error *error) {
    const char *system = options->texts[OPTION_SYSTEM];
    task->chats = options_number(options, OPTION_CHAT, task->chats) != 0;
    if ((task->chats || system) && !chat_check(&codec->chat, error))
        return false;
    if (!system)
        return true;
    free(task->system);
    return (task->system = memory_printf(error, "%s", system));
}

bool codec_apply_options(const Codec *codec, const Options *options, Task *task, Error *error) {
    static const OptionId NEED_TEXT[] = {OPTION_FROM, OPTION_TO, OPTION_TRANSLATE, OPTION_CHAT,
                                         OPTION_SYSTEM};
    for (size_t i = 0; !codec->tokenizer && i < COUNT_OF(NEED_TEXT); i++)
        if (options->texts[NEED_TEXT[i]])
            return error_set(error, STATUS_INVALID,
                             "--%s needs the tokenizer; leave tokens-only off",
                             option_table[NEED_TEXT[i]].name);
    task->raw = options_number(options, OPTION_RAW, task->raw) != 0;
    return apply_languages(codec, options, task, error) && apply_chat(codec, options, task, error);
}

bool codec_check_text(LayerspanText text, Error *error) {
    if (text.bytes > LAYERSPAN_MAX_TEXT_BYTES)
        return error_set(error, STATUS_INVALID, "the text is longer than the limit of %s",
                         size_text(LAYERSPAN_MAX_TEXT_BYTES).text);
    return !text.bytes || !memchr(text.data, '\0', text.bytes) ||
           error_set(error, STATUS_INVALID,
                     "the text holds NUL bytes, as UTF-16 does; save it as UTF-8");
}

bool codec_encode(const Codec *codec, const Task *task, LayerspanText text, TokenList *tokens,
                  Error *error) {
    if (!codec_check_text(text, error))
        return false;
    if (task->chats)
        return codec_encode_chat(codec, task, &(LayerspanMessage){"user", text}, 1, tokens, error);
    const char *prefix = task->direction.prefix ? task->direction.prefix : "";
    InputPart parts[] = {{prefix, strlen(prefix)}, {text.data, text.bytes}};
    TokenizerInput input = {parts, COUNT_OF(parts), direction_token(&task->direction, SIDE_SOURCE)};
    return tokenizer_encode_input(codec->tokenizer, &input, tokens, error);
}

bool codec_encode_chat(const Codec *codec, const Task *task, const LayerspanMessage *messages,
                       size_t count, TokenList *tokens, Error *error) {
    return chat_encode(&codec->chat, codec->tokenizer,
                       &(Conversation){messages, count, task->system}, tokens, error);
}

/* Spaces at the end are invisible to the user but a token to the model. */
static size_t bytes_before_trailing_space(LayerspanText text) {
    for (int32_t at = (int32_t)text.bytes, end; (end = at);) {
        UChar32 character;
        U8_PREV((const uint8_t *)text.data, 0, at, character);
        if (character < 0 || !u_isUWhiteSpace(character))
            return end;
    }
    return 0;
}

LayerspanText codec_sent_text(const Task *task, LayerspanText text) {
    return (LayerspanText){text.data, task->raw ? text.bytes : bytes_before_trailing_space(text)};
}

bool codec_shorten_source(const Codec *codec, const Task *task, TokenList *tokens, size_t kept,
                          Error *error) {
    TokenList frame = {0};
    Task unprefixed = *task;
    unprefixed.direction.prefix = NULL;
    bool ok = codec_encode(codec, &unprefixed, (LayerspanText){"", 0}, &frame, error);
    size_t closing = 0;
    while (ok && closing < MIN(frame.count, kept) &&
           frame.ids[frame.count - 1 - closing] == tokens->ids[tokens->count - 1 - closing])
        closing++;
    free(frame.ids);
    memmove(tokens->ids + kept - closing, tokens->ids + tokens->count - closing,
            closing * sizeof *tokens->ids);
    tokens->count = kept;
    return ok;
}
