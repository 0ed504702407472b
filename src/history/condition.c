#include "history/condition.h"

#include <ctype.h>

#define OPERATOR_CHARACTERS "=!<>"

static const struct {
    const char *text;
    bool if_less, if_equal, if_greater;
} operators[] = {
    {"=", false, true, false}, {"==", false, true, false}, {"!=", true, false, true},
    {"<", true, false, false}, {"<=", true, true, false},  {">", false, false, true},
    {">=", false, true, true},
};

static struct slice trimmed(const char *text, size_t length)
{
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return (struct slice){text, length};
}

int condition_parse(const char *text, struct condition *condition, struct error *err)
{
    size_t field_length = strcspn(text, OPERATOR_CHARACTERS);
    struct slice sign = {text + field_length, strspn(text + field_length, OPERATOR_CHARACTERS)};
    struct slice field = trimmed(text, field_length);
    struct slice value = trimmed(sign.bytes + sign.length, strlen(sign.bytes + sign.length));
    if (value.length >= 2 && value.bytes[0] == '"' && value.bytes[value.length - 1] == '"')
        value = (struct slice){value.bytes + 1, value.length - 2};
    else if (value.length == 0)
        sign.length = 0;

    for (size_t i = 0; i < COUNT_OF(operators) && field.length > 0; i++) {
        if (!slice_equal(sign, slice_of(operators[i].text)))
            continue;
        *condition = (struct condition){.field = field,
                                        .value = value,
                                        .if_less = operators[i].if_less,
                                        .if_equal = operators[i].if_equal,
                                        .if_greater = operators[i].if_greater};
        condition->is_number = value_number(value, &condition->number);
        return 0;
    }
    return fail(err,
                "bad condition '%s': write a field, one of = != < <= > >= and a value, "
                "quoted for the shell, as in 'WaitingJobs>0'",
                text);
}

static int compare_text(struct slice value, struct slice wanted)
{
    struct buffer text = {0};
    value_add_text(&text, value);
    int order = strncmp(text.bytes, wanted.bytes, wanted.length);
    if (order == 0)
        order = text.length > wanted.length;
    buffer_free(&text);
    return order;
}

static bool value_meets(const struct condition *condition, struct slice value)
{
    double number;
    if (!value_is_known(value))
        return false;
    if (value_number(value, &number) != condition->is_number)
        return condition->if_less && condition->if_greater;
    int order = condition->is_number ? (number > condition->number) - (number < condition->number)
                                     : compare_text(value, condition->value);
    /* The queues "01" and "1" are two. */
    if (order == 0 && value.bytes[0] == '"')
        order = compare_text(value, condition->value);
    return order < 0 ? condition->if_less : order > 0 ? condition->if_greater : condition->if_equal;
}

bool condition_holds(const struct condition *condition, const struct members *fields)
{
    for (size_t i = fields->count; i-- > 0;)
        if (slice_equal(fields->items[i].name, condition->field))
            return value_meets(condition, fields->items[i].value);
    return false;
}
