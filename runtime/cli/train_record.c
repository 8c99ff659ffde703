#include "runtime/cli/train_record.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/cli/console.h"

const char *const usual_field_names[FIELDS][USUAL_NAMES] = {{"source", "prompt"},
                                                            {"target", "completion"}};
const char *const field_options[FIELDS] = {"source-field", "target-field"};

/* A dot steps into an object or an array, unless it is part of a key. NULL stands for null too. */
static const json_t *find_path(const json_t *value, const char *path) {
    const json_t *found = json_object_get(value, path);
    if (!found && value) {
        size_t bytes = strcspn(path, ".");
        char *end;
        size_t index = strtoul(path, &end, 10);
        found = json_is_array(value) && bytes && end == path + bytes
                    ? json_array_get(value, index)
                    : json_object_getn(value, path, bytes);
        if (path[bytes])
            found = find_path(found, path + bytes + 1);
    }
    return json_is_null(found) ? NULL : found;
}

static const json_t *find_field(const Fields *fields, int field, const json_t *object,
                                const char **name) {
    if ((*name = fields->names[field]))
        return find_path(object, *name);
    for (int i = 0; i < USUAL_NAMES; i++)
        if (find_path(object, *name = usual_field_names[field][i]))
            return find_path(object, *name);
    *name = usual_field_names[field][!fields->has_encoder];
    return NULL;
}

static bool take_string(const json_t *value, const char *name, int field, LayerspanText *text,
                        LayerspanError *error) {
    if (!value)
        return console_fill_error(error, LAYERSPAN_INVALID,
                                  "it has no \"%s\"; --%s names the field", name,
                                  field_options[field]);
    *text = (LayerspanText){json_string_value(value), json_string_length(value)};
    return text->data ||
           console_fill_error(error, LAYERSPAN_INVALID, "its \"%s\" must be a string", name);
}

bool record_of_json(const Fields *fields, LayerspanText line, JsonText *json, Record *record,
                    LayerspanError *error) {
    bool named = fields->names[SOURCE] || fields->names[TARGET];
    *record = (Record){0};
    if (!json_text_load(line, json, error))
        return false;
    if (json->messages && !named) {
        record->example = (LayerspanExample){.messages = json->messages, json->message_count};
        return true;
    }
    const char *names[FIELDS];
    const json_t *source = find_field(fields, SOURCE, json->value, &names[SOURCE]);
    const json_t *target = find_field(fields, TARGET, json->value, &names[TARGET]);
    /* Beside a "text", corpora have a "source" that says where it comes from. */
    const json_t *text = find_path(json->value, "text");
    if (!fields->has_encoder && text && (named ? target == text : !target) &&
        names[SOURCE] == usual_field_names[SOURCE][0])
        source = NULL;
    if (!fields->has_encoder && !source && !fields->names[SOURCE] && (named || !target)) {
        record->is_document = true;
        if (!named)
            target = json_is_string(json->value) ? json->value : text;
        return take_string(target, named ? names[TARGET] : "text", TARGET, &record->example.target,
                           error);
    }
    return take_string(source, names[SOURCE], SOURCE, &record->example.source, error) &&
           take_string(target, names[TARGET], TARGET, &record->example.target, error);
}
