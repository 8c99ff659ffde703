/* A line of JSON Lines: a string, or an object with a "prompt", a "text" or "messages", and perhaps
 * an "id". */
#pragma once

#include <jansson.h>

#include "runtime/include/layerspan.h"

/* Starts zeroed. */
typedef struct {
    json_t *value;
    LayerspanMessage *messages; /* NULL unless the line is a conversation */
    size_t message_count;
} JsonText;

/* Fills an empty `json`, whose release is due even on failure. Unless the line is a conversation,
 * it is replaced by its text, which lasts as long. A blank line is an empty text. */
bool json_text_parse(LayerspanText *line, JsonText *json, LayerspanError *error);
void json_text_release(JsonText *json);

/* The steps of json_text_parse. The second takes any value, and reads its messages if it has any.
 */
bool json_text_is_blank(LayerspanText line);
bool json_text_load(LayerspanText line, JsonText *json, LayerspanError *error);

/* json_loadb with its `flags`. */
json_t *json_text_decode(LayerspanText text, size_t flags, LayerspanError *error);
