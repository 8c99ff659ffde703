#include "runtime/engine/lesson.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

void lesson_release(Lesson *lesson) {
    for (Side side = 0; side < SIDES; side++)
        free(lesson->sides[side].ids);
}

bool lesson_end_token(const Lesson *lesson, int32_t *token, Error *error) {
    const Generation *generation = lesson->generation;
    /* A chat model lists the end of a turn too, which is not how a plain text ends. */
    *token = UNSET;
    for (int i = 0; i < generation->end_count; i++)
        if (*token == UNSET ||
            (lesson->codec->chat.markup && *token == lesson->codec->chat.end_token))
            *token = generation->end_tokens[i];
    return *token != UNSET ||
           error_set(error, STATUS_INVALID, "the model's config names no eos_token_id to end it");
}

bool lesson_check_tokens(const Lesson *lesson, const TokenList *tokens, size_t first,
                         Error *error) {
    for (size_t i = first; i < tokens->count; i++)
        if (token_id(tokens->ids[i]) >= lesson->vocabulary)
            return error_set(error, STATUS_INVALID,
                             "it has token %d, but the model's vocabulary has only %d",
                             token_id(tokens->ids[i]), lesson->vocabulary);
    return true;
}

static bool has_unknown(const Lesson *lesson, const TokenList *tokens) {
    int32_t unknown = tokenizer_unknown_token(lesson->codec->tokenizer);
    for (size_t i = 0; i < tokens->count; i++)
        if (token_id(tokens->ids[i]) == unknown)
            return true;
    return false;
}

static bool check_text(LayerspanText text, const char *name, Error *error) {
    if (text.bytes && !codec_check_text(text, error))
        return error_wrap(error, "the %s", name);
    return (text.bytes && codec_sent_text(&(Task){0}, text).bytes) ||
           error_set(error, STATUS_INVALID, "the %s is empty", name);
}

/* For a part that is too long. True if it is to be shortened. */
static bool may_shorten(Lesson *lesson, const char *name, size_t count, Side side, Error *error) {
    int most = lesson->recipe->context[side];
    size_t bytes = strlen(lesson->warning);
    if (!lesson->truncates)
        return error_set(error, STATUS_INVALID,
                         "%s has %zu tokens, and the context is %d; --truncate would shorten it",
                         name, count, most);
    snprintf(lesson->warning + bytes, sizeof lesson->warning - bytes,
             "%s%s was cut from %zu to %d tokens", bytes ? ", and " : "", name, count, most);
    return true;
}

static bool encode_source(Lesson *lesson, LayerspanText text, Error *error) {
    const Task *task = lesson->task;
    const char *prefix = task->direction.prefix ? task->direction.prefix : "";
    TokenList *tokens = &lesson->sides[SIDE_SOURCE];
    size_t most = lesson->recipe->context[SIDE_SOURCE];
    text = codec_sent_text(task, text);
    InputPart parts[] = {{prefix, strlen(prefix)},
                         {text.data, text.bytes, .plain = task->translates && !task->raw}};
    TokenizerInput input = {parts, COUNT_OF(parts), direction_token(&task->direction, SIDE_SOURCE)};
    return tokenizer_encode_input(lesson->codec->tokenizer, &input, tokens, error) &&
           (tokens->count <= most ||
            (may_shorten(lesson, "the source", tokens->count, SIDE_SOURCE, error) &&
             codec_shorten_source(lesson->codec, task, tokens, most, error)));
}

/* The start token, then Transformers' labels. */
static bool encode_labels(Lesson *lesson, LayerspanText text, bool plain, Error *error) {
    TokenList *tokens = &lesson->sides[SIDE_TARGET];
    int32_t forced = lesson->generation->forced_first;
    TokenizerInput input = {&(InputPart){text.data, text.bytes, plain}, 1,
                            direction_token(&lesson->task->direction, SIDE_TARGET),
                            .is_target = true};
    tokens->count = 0;
    if (!token_list_push(tokens, lesson->generation->start_token, error) ||
        !tokenizer_encode_input(lesson->codec->tokenizer, &input, tokens, error))
        return false;
    if (forced == UNSET || tokens->count < 2 || tokens->ids[1] == forced)
        return true;
    /* Every output will open with it, even where the tokenizer puts it last or nowhere. */
    if (tokens->ids[tokens->count - 1] != input.language && !token_list_push(tokens, 0, error))
        return false;
    memmove(tokens->ids + 2, tokens->ids + 1, (tokens->count - 2) * sizeof *tokens->ids);
    tokens->ids[1] = forced;
    return true;
}

static bool encode_target(Lesson *lesson, LayerspanText text, Error *error) {
    TokenList *tokens = &lesson->sides[SIDE_TARGET];
    size_t most = lesson->recipe->context[SIDE_TARGET];
    text = codec_sent_text(lesson->task, text);
    /* Straight quotes are a better lesson than the unknown token in place of curly ones. */
    if (!encode_labels(lesson, text, false, error) ||
        (!lesson->task->raw && has_unknown(lesson, tokens) &&
         !encode_labels(lesson, text, true, error)))
        return false;
    if (tokens->count - 1 <= most)
        return true;
    if (!may_shorten(lesson, "the target", tokens->count - 1, SIDE_TARGET, error))
        return false;
    tokens->ids[most] = tokens->ids[tokens->count - 1];
    tokens->count = most + 1;
    return true;
}

static void mark_given(TokenList *tokens, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        tokens->ids[i] = token_given(tokens->ids[i]);
}

/* A prompt keeps its end, as in a job. The answer keeps its start, and at least half the room. */
static bool fit_sequence(Lesson *lesson, size_t prompt, Error *error) {
    TokenList *tokens = &lesson->sides[SIDE_TARGET];
    size_t most = lesson->recipe->context[SIDE_TARGET];
    if (tokens->count <= most)
        return true;
    if (!may_shorten(lesson, "it", tokens->count, SIDE_TARGET, error))
        return false;
    size_t kept_prompt = MIN(prompt, most - MIN(tokens->count - prompt, most / 2));
    memmove(tokens->ids, tokens->ids + prompt - kept_prompt, most * sizeof *tokens->ids);
    tokens->count = most;
    return true;
}

static bool encode_completion(Lesson *lesson, const LayerspanExample *example, Error *error) {
    TokenList *tokens = &lesson->sides[SIDE_TARGET];
    LayerspanText whole = example->source.bytes ? example->source : (LayerspanText){"", 0};
    LayerspanText sent = codec_sent_text(lesson->task, whole);
    int32_t end;
    if (!lesson_end_token(lesson, &end, error) || !codec_check_text(whole, error) ||
        !codec_encode(lesson->codec, lesson->task, sent, tokens, error))
        return false;
    size_t prompt = tokens->count;
    mark_given(tokens, 0, prompt);
    /* A job would not send the spaces that end the prompt, so the model must write them. */
    InputPart parts[] = {{whole.data + sent.bytes, whole.bytes - sent.bytes},
                         {example->target.data, example->target.bytes}};
    TokenizerInput input = {parts, COUNT_OF(parts), -1, .bare = true};
    return tokenizer_encode_input(lesson->codec->tokenizer, &input, tokens, error) &&
           token_list_push(tokens, end, error) && fit_sequence(lesson, prompt, error);
}

static bool is_answer(const LayerspanMessage *message) {
    return message->role && strcmp(message->role, "assistant") == 0;
}

/* Contents hold no special token, so each end token closes one turn. The prompt itself ends with
 * what opens an answer. */
static void mark_prompt(TokenList *tokens, int32_t end_token, const LayerspanMessage *messages,
                        size_t count) {
    size_t end = tokens->count, opening = 0;
    for (size_t turn = count + 1; turn-- > 0;) {
        size_t first = end - (turn < count && end);
        while (first && tokens->ids[first - 1] != end_token)
            first--;
        opening = turn == count ? end - first : opening;
        bool learns = turn < count && is_answer(&messages[turn]) && first + opening < end;
        mark_given(tokens, first, learns ? first + opening : end);
        end = first;
    }
    mark_given(tokens, 0, end);
}

static bool encode_conversation(Lesson *lesson, const LayerspanMessage *messages, size_t count,
                                Error *error) {
    const Codec *codec = lesson->codec;
    TokenList *tokens = &lesson->sides[SIDE_TARGET];
    if (!chat_check(&codec->chat, error))
        return false;
    if (count < 2 || !is_answer(&messages[count - 1]))
        return error_set(error, STATUS_INVALID,
                         "a conversation must end with the assistant's answer to a message");
    if (!check_text(messages[count - 1].content, "last answer", error) ||
        !codec_encode_chat(codec, lesson->task, messages, count - 1, tokens, error))
        return false;
    size_t prompt = tokens->count;
    mark_prompt(tokens, codec->chat.end_token, messages, count - 1);
    return chat_encode_answer(&codec->chat, codec->tokenizer, messages[count - 1].content, tokens,
                              error) &&
           fit_sequence(lesson, prompt, error);
}

static bool encode(Lesson *lesson, const LayerspanExample *example, Error *error) {
    if (example->message_count)
        return encode_conversation(lesson, example->messages, example->message_count, error);
    if (lesson->recipe->context[SIDE_SOURCE])
        return check_text(example->source, "source", error) &&
               check_text(example->target, "target", error) &&
               encode_source(lesson, example->source, error) &&
               encode_target(lesson, example->target, error);
    if (!check_text(example->target, "completion", error))
        return false;
    LayerspanMessage turns[] = {{"user", example->source}, {"assistant", example->target}};
    if (!lesson->task->chats)
        return encode_completion(lesson, example, error);
    if (!check_text(example->source, "prompt", error))
        return false;
    turns[0].content = codec_sent_text(lesson->task, example->source);
    return encode_conversation(lesson, turns, COUNT_OF(turns), error);
}

bool lesson_add(Lesson *lesson, const LayerspanExample *example, Dataset *dataset, Error *error) {
    TokenList *source = &lesson->sides[SIDE_SOURCE], *target = &lesson->sides[SIDE_TARGET];
    source->count = target->count = 0;
    *lesson->warning = '\0';
    if (!encode(lesson, example, error) || !lesson_check_tokens(lesson, source, 0, error) ||
        !lesson_check_tokens(lesson, target, 0, error))
        return false;
    if (target->count < 2)
        return error_set(error, STATUS_INVALID, "the tokenizer leaves nothing of it to learn");
    lesson->lossy_examples += has_unknown(lesson, source) || has_unknown(lesson, target);
    StoredExample stored = {{source->ids, target->ids}, {(int)source->count, (int)target->count}};
    return dataset_add(dataset, stored, error);
}
