/* A request's parameters, in whichever form they came, as one JSON object. */
#include <errno.h>
#include <string.h>

#include "base/json_safe.h"
#include "runtime/server/form.h"
#include "runtime/server/internal.h"

/* Once parsed, a body of tiny values is many times its size, so values count for the queue too. */
enum { VALUE_BYTES = 128, FREE_VALUES = 16 };

static bool admit_values(Exchange *exchange, size_t count) {
    return count <= FREE_VALUES || queue_take(exchange, (count - FREE_VALUES) * VALUE_BYTES);
}

/* No fewer than there are. */
static size_t count_json_values(const char *text) {
    size_t count = 1;
    for (bool quoted = false; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '"')
            quoted = !quoted;
        else
            count += !quoted && strchr(",:[{", *text);
    }
    return count;
}

static bool refuse_nul(Exchange *exchange) {
    return exchange_fail(exchange, 400, "the request has a NUL character, so it is not UTF-8 text");
}

/* Refuses a body that is not a C string. */
static bool check_body(Exchange *exchange) {
    return !exchange->body || strlen(exchange->body) == exchange->body_bytes ||
           refuse_nul(exchange);
}

static bool read_json(Exchange *exchange) {
    const char *text = exchange->body ? exchange->body : "";
    if (!check_body(exchange) || !admit_values(exchange, count_json_values(text)))
        return false;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    json_error_t error;
    bool exhausted;
    exchange->parameters = json_safe_load(text, strlen(text), JSON_DECODE_ANY, &error, &exhausted);
    if (exhausted)
        return exchange_out_of_memory(exchange);
    if (exchange->parameters)
        return json_is_object(exchange->parameters) ||
               exchange_fail(exchange, 400, "the body must be a JSON object");
    if (json_error_code(&error) == json_error_null_character)
        return refuse_nul(exchange);
    return exchange_fail(exchange, 400, "the body is not valid JSON in UTF-8: %s, at byte %d",
                         error.text, error.position);
}

json_t *exchange_json(Exchange *exchange) {
    return exchange->parameters || read_json(exchange) ? exchange->parameters : NULL;
}

typedef struct {
    Exchange *exchange;
    const char *list_name;
    size_t count;
} Fields;

static bool take_field(void *user, LayerspanText name, LayerspanText value) {
    Fields *fields = user;
    Exchange *exchange = fields->exchange;
    if (++fields->count > FREE_VALUES && !queue_take(exchange, VALUE_BYTES))
        return false;
    if (memchr(name.data, '\0', name.bytes) || memchr(value.data, '\0', value.bytes))
        return refuse_nul(exchange);
    errno = 0;
    json_auto_t *key = json_stringn(name.data, name.bytes);
    json_auto_t *text = json_stringn(value.data, value.bytes);
    if ((!key || !text) && errno == ENOMEM)
        return exchange_out_of_memory(exchange);
    if (!key || !text)
        return exchange_fail(exchange, 400, "the parameter \"%.*s\" is not valid UTF-8",
                             name.bytes < 100 ? (int)name.bytes : 100, name.data);
    json_t *earlier = json_object_get(exchange->parameters, json_string_value(key));
    bool is_listed = strcmp(json_string_value(key), fields->list_name) == 0;
    int failed = earlier
                     ? is_listed && json_array_append(earlier, text)
                     : json_object_set_new(exchange->parameters, json_string_value(key),
                                           is_listed ? json_pack("[O]", text) : json_incref(text));
    return !failed || exchange_out_of_memory(exchange);
}

bool parameters_have_type(const Exchange *exchange, const char *type) {
    const char *sent = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    return sent && strcspn(sent, "; \t") == strlen(type) && !strncasecmp(sent, type, strlen(type));
}

static bool read_form(Exchange *exchange, const char *list) {
    FormReader reader = {take_field, &(Fields){exchange, list}};
    if (!(exchange->parameters = json_object()))
        return exchange_out_of_memory(exchange);
    if (!exchange->is_post)
        return !exchange->query || (queue_take(exchange, exchange->query_bytes) &&
                                    form_read_urlencoded(exchange->query, reader));
    if (!exchange->body)
        return true;
    if (!check_body(exchange))
        return false;
    if (parameters_have_type(exchange, MHD_HTTP_POST_ENCODING_FORM_URLENCODED))
        return form_read_urlencoded(exchange->body, reader);
    if (!parameters_have_type(exchange, MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA))
        return exchange_fail(exchange, 400, "the Content-Type must be application/json, %s or %s",
                             MHD_HTTP_POST_ENCODING_FORM_URLENCODED,
                             MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA);
    return form_read_multipart(exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE),
                               exchange->body, reader) ||
           exchange_fail(exchange, 400, "the multipart body is malformed or incomplete");
}

json_t *exchange_parameters(Exchange *exchange, const char *list) {
    if (exchange->is_post && parameters_have_type(exchange, "application/json"))
        return exchange_json(exchange);
    return read_form(exchange, list) ? exchange->parameters : NULL;
}
