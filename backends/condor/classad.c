#include "backends/condor/classad.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

#define DEPTH_LIMIT 60
#define ITEM_LIMIT 256 /* of a list, a call or an ad */
#define TEXT_LIMIT 16384
#define READING_LIMIT (1 << 20) /* bytes in one evaluation: references may double at each level */
#define BYTES_IN_STEP 32
#define LARGEST_INTEGER 0x1p53 /* that a double tells from the next */
/* regcomp() and regexec() may take quadratic time and memory. */
#define GROUP_LIMIT 8 /* groups and counted repeats in a pattern */
#define PATTERN_LIMIT 4096
#define ALL_PATTERNS_LIMIT 262144
#define SUBJECT_LIMIT 1024

#define UNDEFINED ((struct classad_value){.type = CLASSAD_UNDEFINED})
#define FAULTY ((struct classad_value){.type = CLASSAD_ERROR})
#define NOT_KNOWN ((struct classad_value){.type = CLASSAD_UNKNOWN})

/* An expression is evaluated as it is read, with both sides of every operator. */
struct reader {
    struct classad_evaluator *evaluator;
    const char *at;
    int depth;
    bool failed;
    bool after_elvis; /* the last operand was a ?: b, without parentheses */
};

static struct classad_value boolean(bool truth)
{
    return (struct classad_value){CLASSAD_BOOLEAN, .number = truth};
}

static struct classad_value number(double amount, bool whole)
{
    if (!isfinite(amount))
        return FAULTY;
    if (whole && fabs(amount) >= LARGEST_INTEGER)
        return NOT_KNOWN;
    return (struct classad_value){whole ? CLASSAD_INTEGER : CLASSAD_REAL,
                                  .number = whole ? trunc(amount) : amount};
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool named(const char *name, const char *wanted)
{
    return strcasecmp(name, wanted) == 0;
}

/* Whether one of the values decides the result by its type alone. */
static bool is_exceptional(const struct classad_value *values, size_t count,
                           struct classad_value *result)
{
    int worst = -1;
    for (size_t i = 0; i < count; i++)
        if (values[i].type <= CLASSAD_UNKNOWN && (int)values[i].type > worst)
            worst = (int)values[i].type;
    *result = worst < 0 ? FAULTY : (struct classad_value){.type = (enum classad_type)worst};
    return worst >= 0;
}

static struct classad_value as_condition(struct classad_value value)
{
    if (classad_is_number(value))
        return boolean(value.number != 0);
    return value.type <= CLASSAD_UNKNOWN ? value : FAULTY;
}

/* `decisive` is true for || and false for &&. */
static struct classad_value connect(struct classad_value a, struct classad_value b, bool decisive)
{
    a = as_condition(a);
    b = as_condition(b);
    if (a.type == CLASSAD_BOOLEAN)
        return (a.number != 0) == decisive ? a : b;
    if (a.type != CLASSAD_ERROR && b.type == CLASSAD_BOOLEAN && (b.number != 0) == decisive)
        return b;
    return a.type != CLASSAD_UNDEFINED || b.type == CLASSAD_BOOLEAN ? a : b;
}

static struct classad_value choose(struct classad_value condition, struct classad_value then,
                                   struct classad_value otherwise)
{
    condition = as_condition(condition);
    if (condition.type != CLASSAD_BOOLEAN)
        return condition;
    return condition.number != 0 ? then : otherwise;
}

static struct classad_value identical(struct classad_value a, struct classad_value b, bool wanted)
{
    if (a.type == CLASSAD_UNKNOWN || b.type == CLASSAD_UNKNOWN ||
        (a.type == CLASSAD_LIST && b.type == CLASSAD_LIST))
        return NOT_KNOWN;
    bool same = a.type == b.type &&
                (a.type == CLASSAD_STRING ? text_equal(a.text, b.text) : a.number == b.number);
    return boolean(same == wanted);
}

static struct classad_value compare(const char *sign, struct classad_value a,
                                    struct classad_value b)
{
    struct classad_value result;
    bool strings = a.type == CLASSAD_STRING && b.type == CLASSAD_STRING;
    if (is_exceptional((struct classad_value[]){a, b}, 2, &result) ||
        !(strings || (classad_is_number(a) && classad_is_number(b))))
        return result;
    int order =
        strings ? strcasecmp(a.text, b.text) : (a.number > b.number) - (a.number < b.number);
    if (*sign == '!')
        return boolean(order != 0);
    return boolean(order == 0 ? sign[1] == '=' : *sign == (order < 0 ? '<' : '>'));
}

static struct classad_value calculate(char sign, struct classad_value a, struct classad_value b)
{
    struct classad_value result;
    if (is_exceptional((struct classad_value[]){a, b}, 2, &result) || !classad_is_number(a) ||
        !classad_is_number(b))
        return result;
    bool whole = a.type != CLASSAD_REAL && b.type != CLASSAD_REAL;
    if (sign == '/' && !whole && b.number == 0)
        return NOT_KNOWN; /* an error, an infinity or NaN, by the signs */
    if (sign == '%' && !whole)
        return FAULTY;
    return number(sign == '+'   ? a.number + b.number
                  : sign == '-' ? a.number - b.number
                  : sign == '*' ? a.number * b.number
                  : sign == '/' ? a.number / b.number
                                : fmod(a.number, b.number),
                  whole);
}

/* HTCondor's patterns are Perl's. False for what POSIX reads otherwise, or compiles slowly. */
static bool translate_pattern(const char *pattern, struct buffer *out)
{
    int groups = 0;
    for (const char *at = pattern; *at; at++) {
        bool repeats = at > pattern && strchr("*+?{", *at);
        bool in_class = strcspn(at, "]") < strcspn(at, "[");
        if ((repeats && strchr("*+?}(", at[-1])) || (strchr("({", *at) && ++groups > GROUP_LIMIT) ||
            (*at == '{' && (at == pattern || at[-1] == ')' || strspn(at + 1, "0123456789,") > 3)) ||
            (*at == '\\' && (in_class || !strchr("dws./-+*?|()[]^$", at[1]) || !at[1])))
            return false;
        size_t length = *at == '\\' ? 2 : 1;
        if (text_starts_with(at, "\\d"))
            buffer_add_text(out, "[0-9]");
        else
            buffer_add(out, at, length);
        at += length - 1;
    }
    return true;
}

static struct classad_value match_pattern(struct classad_evaluator *evaluator, const char *pattern,
                                          const char *text, const char *options)
{
    size_t pattern_length = strlen(pattern), length = strlen(text);
    if ((*options && !named(options, "i")) || pattern_length > PATTERN_LIMIT ||
        length > SUBJECT_LIMIT || evaluator->pattern_bytes > ALL_PATTERNS_LIMIT)
        return NOT_KNOWN;
    evaluator->steps -= (int64_t)(length * (length + pattern_length) / BYTES_IN_STEP);
    char *key = xasprintf("%d%s", *options != '\0', pattern);
    size_t known = evaluator->patterns.count;
    uint32_t index = intern_add(&evaluator->patterns, key);
    free(key);
    if (index == known) {
        struct buffer posix = {0};
        evaluator->pattern_bytes += pattern_length + BYTES_IN_STEP;
        regex_t *regex = arena_alloc(&evaluator->patterns.arena, sizeof *regex);
        int flags = REG_EXTENDED | REG_NOSUB | (*options ? REG_ICASE : 0);
        bool compiled =
            translate_pattern(pattern, &posix) && regcomp(regex, buffer_text(&posix), flags) == 0;
        *APPEND(evaluator->regexes, known) = compiled ? regex : NULL;
        buffer_free(&posix);
    }
    const regex_t *regex = evaluator->regexes[index];
    return regex ? boolean(regexec(regex, text, 0, NULL, 0) == 0) : NOT_KNOWN;
}

static bool is_in_list(const char *item, const char *list, const char *separators, bool any_case)
{
    size_t wanted = strlen(item);
    while (*list) {
        list += strspn(list, " ");
        size_t span = strcspn(list, separators), length = span;
        while (length > 0 && list[length - 1] == ' ')
            length--;
        if (length > 0 && length == wanted &&
            (any_case ? strncasecmp : strncmp)(list, item, length) == 0)
            return true;
        list += span + (list[span] != '\0');
    }
    return false;
}

static struct classad_value call_on_strings(struct classad_evaluator *evaluator, const char *name,
                                            const struct classad_value *values, size_t count)
{
    const char *first = values[0].text, *third = count == 3 ? values[2].text : NULL;
    bool any_case = named(name, "stringListIMember"), upper = named(name, "toUpper");
    if (named(name, "regexp") && (count == 2 || third))
        return match_pattern(evaluator, first, values[1].text, third ? third : "");
    if ((any_case || named(name, "stringListMember")) && (count == 2 || third))
        return boolean(is_in_list(first, values[1].text, third ? third : ", ", any_case));
    if (named(name, "size") && count == 1)
        return classad_integer((int64_t)strlen(first));
    if (!named(name, "strcat") && (count > 1 || !(upper || named(name, "toLower"))))
        return NOT_KNOWN;

    struct buffer all = {0};
    for (size_t i = 0; i < count && all.length <= TEXT_LIMIT; i++)
        buffer_add_text(&all, values[i].text);
    char *text = all.length > TEXT_LIMIT ? NULL : arena_strdup(&evaluator->values, all.bytes);
    buffer_free(&all);
    for (char *at = text; at && *at && !named(name, "strcat"); at++)
        *at = (char)(upper ? toupper((unsigned char)*at) : tolower((unsigned char)*at));
    return text ? classad_string(text) : NOT_KNOWN;
}

/* A negative start or length counts from the end. */
static struct classad_value substring(struct arena *arena, const char *text, double start,
                                      double length)
{
    double size = (double)strlen(text),
           from = fmin(fmax(start < 0 ? size + start : start, 0), size);
    double kept = fmin(fmax(length < 0 ? size - from + length : length, 0), size - from);
    return classad_string(arena_strndup(arena, text + (size_t)from, (size_t)kept));
}

static struct classad_value call_on_list(const char *name, const struct classad_value *values,
                                         size_t count)
{
    struct classad_value list = values[count - 1], result = boolean(false);
    if (named(name, "member") && count == 2 && values[0].type != CLASSAD_LIST) {
        for (size_t i = 0; i < list.count; i++) {
            struct classad_value same = compare("==", values[0], list.items[i]);
            if (same.type >= CLASSAD_UNKNOWN)
                result = connect(result, same, true);
        }
        return result;
    }
    bool least = named(name, "min");
    if (count > 1 || list.count == 0 || !(least || named(name, "max")))
        return NOT_KNOWN;
    bool whole = true;
    for (size_t i = 0; i < list.count; i++) {
        whole &= list.items[i].type != CLASSAD_REAL;
        if (!classad_is_number(list.items[i]))
            return NOT_KNOWN;
        if (i == 0 || (list.items[i].number < result.number) == least)
            result = list.items[i];
    }
    return number(result.number, whole);
}

static bool is_one_of(const char *name, const char *names)
{
    return is_in_list(name, names, " ", true);
}

/* Whether the function just passes on arguments that are undefined, or that are errors. */
static bool passes_on(const char *name, const struct classad_value *values, size_t count,
                      enum classad_type type)
{
    for (size_t i = 0; i < count; i++)
        if (values[i].type <= CLASSAD_UNKNOWN && values[i].type != type)
            return false;
    return named(name, "strcat") ||
           (count == 1 && is_one_of(name, "size toLower toUpper int real")) ||
           (count == 2 && named(name, "member")) ||
           (count >= 2 && count <= 3 && is_one_of(name, "regexp substr"));
}

static struct classad_value call(struct classad_evaluator *evaluator, const char *name,
                                 const struct classad_value *values, size_t count)
{
    if (count == 0)
        return named(name, "time") ? classad_integer(evaluator->now) : NOT_KNOWN;
    struct classad_value first = values[0], result;
    if (named(name, "ifThenElse") && count == 3)
        return choose(first, values[1], values[2]);
    if (first.type == CLASSAD_UNKNOWN)
        return first;
    if (is_one_of(name, "isUndefined isString") && count == 1)
        return boolean(first.type ==
                       (named(name, "isString") ? CLASSAD_STRING : CLASSAD_UNDEFINED));
    if (is_exceptional(values, count, &result)) {
        if (is_one_of(name, "stringListMember stringListIMember") && count == 2 &&
            first.type == CLASSAD_UNDEFINED && values[1].type == CLASSAD_STRING)
            return boolean(false);
        return passes_on(name, values, count, result.type) ? result : NOT_KNOWN;
    }

    if (is_one_of(name, "int real") && count == 1 && classad_is_number(first))
        return number(first.number, named(name, "int"));
    if (named(name, "substr") && first.type == CLASSAD_STRING && (count == 2 || count == 3) &&
        values[1].type == CLASSAD_INTEGER && values[count - 1].type == CLASSAD_INTEGER)
        return substring(&evaluator->values, first.text, values[1].number,
                         count == 3 ? values[2].number : TEXT_LIMIT);
    if (values[count - 1].type == CLASSAD_LIST)
        return call_on_list(name, values, count);
    for (size_t i = 0; i < count; i++)
        if (values[i].type != CLASSAD_STRING)
            return NOT_KNOWN;
    return call_on_strings(evaluator, name, values, count);
}

static bool accept(struct reader *reader, const char *sign)
{
    while (isspace((unsigned char)*reader->at))
        reader->at++;
    size_t length = strlen(sign);
    bool found = isalpha((unsigned char)*sign) ? name_length(reader->at) == length &&
                                                     strncasecmp(reader->at, sign, length) == 0
                                               : text_starts_with(reader->at, sign);
    reader->at += found ? length : 0;
    return found;
}

static void expect(struct reader *reader, const char *sign)
{
    reader->failed |= !accept(reader, sign);
}

static const char *read_name(struct reader *reader)
{
    size_t length = name_length(reader->at);
    reader->failed |= length == 0;
    reader->at += length;
    return arena_strndup(&reader->evaluator->values, reader->at - length, length);
}

/* Where the string ends whose content starts here: at its quote, or at the end of the text. */
static size_t string_length(const char *text)
{
    size_t length = 0;
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length;
}

/* Other escapes than \\ and \" mean one thing in a route, and another in a submit requirement. */
static struct classad_value read_string(struct reader *reader)
{
    size_t length = string_length(reader->at);
    char *text = arena_strndup(&reader->evaluator->values, reader->at, length), *to = text;
    bool is_clear = true;
    for (const char *from = text; *from; from++) {
        if (*from == '\\' && (is_clear &= from[1] == '\\' || from[1] == '"'))
            from++;
        *to++ = *from;
    }
    *to = '\0';
    reader->at += length;
    expect(reader, "\"");
    return is_clear ? classad_string(text) : NOT_KNOWN;
}

/* NOLINTBEGIN(misc-no-recursion): up to DEPTH_LIMIT */
static struct classad_value read_expression(struct reader *reader);

static struct classad_value evaluate(struct classad_evaluator *evaluator, const char *text,
                                     int depth)
{
    size_t length = strlen(text) + 1;
    evaluator->steps -= (int64_t)(length / BYTES_IN_STEP);
    if ((evaluator->bytes_read += length) > READING_LIMIT)
        return NOT_KNOWN;
    struct reader reader = {evaluator, text, depth, false, false};
    struct classad_value value = read_expression(&reader);
    return reader.failed || reader.at[strspn(reader.at, " \t\n")] ? NOT_KNOWN : value;
}

static struct classad_value read_list(struct reader *reader, const char *end)
{
    struct classad_value *items = NULL, list = {.type = CLASSAD_LIST};
    if (accept(reader, end))
        return list;
    do
        *APPEND(items, list.count) = read_expression(reader);
    while (list.count < ITEM_LIMIT && accept(reader, ","));
    expect(reader, end);
    size_t size = list.count * sizeof *items;
    list.items = memcpy(arena_alloc(&reader->evaluator->values, size), items, size);
    free(items);
    return list;
}

static struct classad_value read_reference(struct reader *reader)
{
    struct classad_evaluator *evaluator = reader->evaluator;
    const char *name = read_name(reader);
    if (accept(reader, "(")) {
        struct classad_value arguments = read_list(reader, ")");
        return call(evaluator, name, arguments.items, arguments.count);
    }
    bool mine = named(name, "MY"), target = named(name, "TARGET");
    if (mine || target) {
        expect(reader, ".");
        name = read_name(reader);
    }
    const struct classad *my = evaluator->my;
    for (size_t i = 0; my && !target && i < my->count; i++)
        if (named(my->attributes[i].name, name))
            return evaluate(evaluator, my->attributes[i].expression, reader->depth);
    if (named(name, "CurrentTime"))
        return classad_integer(evaluator->now);
    if (mine)
        return my ? UNDEFINED : NOT_KNOWN;
    return evaluator->target(evaluator->context, name, target);
}

static struct classad_value read_primary(struct reader *reader)
{
    if (accept(reader, "(")) {
        struct classad_value value = read_expression(reader);
        expect(reader, ")");
        return value;
    }
    if (accept(reader, "{"))
        return read_list(reader, "}");
    if (accept(reader, "\""))
        return read_string(reader);
    if (isdigit((unsigned char)*reader->at)) {
        char *end;
        size_t digits = strspn(reader->at, "0123456789");
        double amount = strtod(reader->at, &end);
        bool whole = end == reader->at + digits;
        reader->at = end;
        return number(amount, whole);
    }
    if (accept(reader, "undefined"))
        return UNDEFINED;
    if (accept(reader, "error"))
        return FAULTY;
    bool truth = accept(reader, "true");
    return truth || accept(reader, "false") ? boolean(truth) : read_reference(reader);
}

static struct classad_value read_operand(struct reader *reader)
{
    reader->failed |= reader->depth >= DEPTH_LIMIT || --reader->evaluator->steps < 0 ||
                      reader->evaluator->bytes_read > READING_LIMIT;
    if (reader->failed)
        return NOT_KNOWN;
    reader->depth++;
    struct classad_value value;
    if (accept(reader, "!")) {
        value = choose(read_operand(reader), boolean(false), boolean(true));
        reader->failed |= reader->after_elvis;
    } else if (accept(reader, "-")) {
        value = read_operand(reader);
        value = value.type == CLASSAD_BOOLEAN ? FAULTY : calculate('-', classad_integer(0), value);
    } else {
        value = read_primary(reader);
        bool elvis = accept(reader, "?:");
        struct classad_value other = elvis ? read_operand(reader) : value;
        value = value.type == CLASSAD_UNDEFINED ? other : value;
        reader->after_elvis = elvis;
    }
    reader->depth--;
    return value;
}

static struct classad_value apply(const char *sign, struct classad_value a, struct classad_value b)
{
    if (*sign == '|' || *sign == '&')
        return connect(a, b, *sign == '|');
    if (*sign == 'i' || strlen(sign) == 3)
        return identical(a, b, text_equal(sign, "is") || text_equal(sign, "=?="));
    return strchr("+-*/%", *sign) ? calculate(*sign, a, b) : compare(sign, a, b);
}

/* ?: binds last in HTCondor 23.9 and first in later versions, so it needs its parentheses. */
static struct classad_value read_operation(struct reader *reader, size_t level)
{
    static const char *const signs[][7] = {
        {"||"},
        {"&&"},
        {"==", "!=", "=?=", "=!=", "is", "isnt"},
        {"<=", ">=", "<", ">"},
        {"+", "-"},
        {"*", "/", "%"},
    };
    if (level == COUNT_OF(signs))
        return read_operand(reader);
    struct classad_value value = read_operation(reader, level + 1);
    for (;;) {
        const char *const *sign = signs[level];
        while (*sign && !accept(reader, *sign))
            sign++;
        if (!*sign || reader->failed)
            return value;
        reader->failed |= reader->after_elvis;
        value = apply(*sign, value, read_operation(reader, level + 1));
        reader->failed |= reader->after_elvis;
    }
}

static struct classad_value read_expression(struct reader *reader)
{
    struct classad_value value = read_operation(reader, 0);
    if (reader->failed || !accept(reader, "?"))
        return value;
    reader->failed |= reader->after_elvis;
    reader->depth++;
    struct classad_value then = read_expression(reader);
    expect(reader, ":");
    value = choose(value, then, read_expression(reader));
    reader->depth--;
    return value;
}
/* NOLINTEND(misc-no-recursion) */

struct classad_value classad_evaluate(struct classad_evaluator *evaluator, const char *expression)
{
    arena_free(&evaluator->values);
    evaluator->bytes_read = 0;
    return evaluate(evaluator, expression, 0);
}

void classad_evaluator_free(struct classad_evaluator *evaluator)
{
    for (size_t i = 0; i < evaluator->patterns.count; i++)
        if (evaluator->regexes[i])
            regfree(evaluator->regexes[i]);
    free(evaluator->regexes);
    intern_free(&evaluator->patterns);
    arena_free(&evaluator->values);
}

bool classad_mentions(const char *text, const char *name)
{
    size_t wanted = strlen(name);
    while (*text) {
        size_t length = name_length(text);
        if (length == wanted && strncasecmp(text, name, length) == 0)
            return true;
        text += length ? length : 1;
    }
    return false;
}

/* The ; or ] that ends an attribute, or the end of the text. */
static char *end_of_attribute(char *at)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(";]", *at)); at += *at != '\0') {
        depth += (*at == '[') - (*at == ']');
        if (*at == '"')
            at += 1 + string_length(at + 1);
    }
    return at;
}

bool classad_parse(char *text, const char *root, struct classad *ad)
{
    *ad = (struct classad){0};
    size_t count = 0;
    char last = *text;
    if (last != '[')
        return false;
    while (last && last != ']' && count < ITEM_LIMIT) {
        char *field[2], *end = end_of_attribute(++text);
        last = *end;
        *end = '\0';
        if (text_split(text, '=', field, 2) == 2)
            *APPEND(ad->attributes, count) =
                (struct classad_attribute){text_trim(field[0]), text_trim(field[1])};
        text = end;
    }
    /* Each one that is kept moves to the front, and is then searched for further names. */
    struct classad_attribute *all = ad->attributes;
    for (size_t searched = 0; searched <= ad->count; searched++)
        for (size_t i = ad->count; i < count; i++)
            if (classad_mentions(searched ? all[searched - 1].expression : root, all[i].name)) {
                struct classad_attribute kept = all[i];
                all[i] = all[ad->count];
                all[ad->count++] = kept;
            }
    return last == ']';
}
