#include "runtime/cli/json_text.h"

#include <stdlib.h>

#include "base/json_safe.h"
#include "runtime/cli/console.h"

bool json_text_is_blank(LayerspanText line) {
    for (size_t i = 0; i < line.bytes; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t')
            return false;
    return true;
}

static bool read_messages(JsonText *json, const json_t *list, LayerspanError *error) {
    json->message_count = json_array_size(list);
    if (!json->message_count)
        return console_fill_error(error, LAYERSPAN_INVALID,
                                  "\"messages\" must be an array of at least one");
    if (!(json->messages = calloc(json->message_count, sizeof *json->messages)))
        return console_fill_error(error, LAYERSPAN_FAILED, "out of host memory");
    for (size_t i = 0; i < json->message_count; i++) {
        const json_t *message = json_array_get(list, i);
        const json_t *content = json_object_get(message, "content");
        if (!json_is_string(content) || json_array_size(json_object_get(message, "tool_calls")))
            return console_fill_error(
                error, LAYERSPAN_INVALID,
                "message %zu must have a string as its \"content\", and no \"tool_calls\"", i + 1);
        json->messages[i] =
            (LayerspanMessage){json_string_value(json_object_get(message, "role")),
                               {json_string_value(content), json_string_length(content)}};
    }
    return true;
}

void json_text_release(JsonText *json) {
    json_decref(json->value);
    free(json->messages);
    *json = (JsonText){0};
}

json_t *json_text_decode(LayerspanText text, size_t flags, LayerspanError *error) {
    json_error_t fault;
    bool exhausted;
    json_t *value = json_safe_load(text.data, text.bytes, flags, &fault, &exhausted);
    if (exhausted)
        console_fill_error(error, LAYERSPAN_FAILED, "out of host memory");
    else if (!value)
        console_fill_error(error, LAYERSPAN_INVALID, "it is not one JSON value: column %d: %s",
                           fault.column, fault.text);
    return value;
}

bool json_text_load(LayerspanText line, JsonText *json, LayerspanError *error) {
    json->value =
        json_text_decode(line, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, error);
    if (!json->value)
        return false;
    const json_t *messages = json_object_get(json->value, "messages");
    return !messages || json_is_null(messages) || read_messages(json, messages, error);
}

bool json_text_parse(LayerspanText *line, JsonText *json, LayerspanError *error) {
    json_t **value = &json->value;
    if (json_text_is_blank(*line)) {
        line->bytes = 0;
        return true;
    }
    if (!json_text_load(*line, json, error))
        return false;
    if (json->messages)
        return true;
    const json_t *text = json_is_object(*value) ? json_object_get(*value, "prompt") : *value;
    text = text && !json_is_null(text) ? text : json_object_get(*value, "text");
    if (!json_is_string(text))
        return console_fill_error(error, LAYERSPAN_INVALID,
                                  "it must be a JSON string, or an object with a string as its "
                                  "\"prompt\" or \"text\", or with \"messages\"");
    *line = (LayerspanText){json_string_value(text), json_string_length(text)};
    return true;
}
