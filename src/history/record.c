#include "history/record.h"

#include <endian.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"

#define NUMBER_LENGTH_MAX 63
#define EXACT_DIGITS 15

/* A query spends most of its time looking for the ends of keys, names and numbers, so that is done
 * on eight bytes at once. A test sets the top bit of the first byte that passes it; the bits of
 * later bytes mean nothing. */

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static inline uint64_t test_below(uint64_t bytes, unsigned limit)
{
    return (bytes - EACH_BYTE(limit)) & ~bytes & EACH_BYTE(0x80);
}

static inline uint64_t ends_word(uint64_t bytes)
{
    return test_below(bytes, ' ' + 1);
}

static inline uint64_t ends_plain_text(uint64_t bytes)
{
    return test_below(bytes ^ EACH_BYTE('"'), 1) | test_below(bytes ^ EACH_BYTE('\\'), 1) |
           test_below(bytes, ' ');
}

static inline uint64_t ends_digits(uint64_t bytes)
{
    uint64_t values = bytes ^ EACH_BYTE('0');
    return (values | (values + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
}

/* The first byte that passes the test, or `end`. */
static inline const char *find_byte(const char *at, const char *end, uint64_t (*test)(uint64_t))
{
    for (uint64_t bytes; end - at >= (ptrdiff_t)sizeof bytes; at += sizeof bytes) {
        memcpy(&bytes, at, sizeof bytes);
        uint64_t passed = test(le64toh(bytes));
        if (passed)
            return at + (unsigned)__builtin_ctzll(passed) / 8;
    }
    while (at < end && !(test((unsigned char)*at) & 0x80))
        at++;
    return at;
}

/* Takes a blank and the word after it off the text. */
static bool take_word(struct slice *text, struct slice *word)
{
    if (text->length < 2 || text->bytes[0] != ' ')
        return false;
    size_t end =
        (size_t)(find_byte(text->bytes + 1, text->bytes + text->length, ends_word) - text->bytes);
    *word = (struct slice){text->bytes + 1, end - 1};
    *text = (struct slice){text->bytes + end, text->length - end};
    return word->length > 0;
}

bool record_parse(struct slice line, struct record *record)
{
    if (line.length == 0)
        return false;
    *record = (struct record){.kind = (enum record_kind)line.bytes[0], .line = line};
    struct slice *rest = &record->json;
    *rest = (struct slice){line.bytes + 1, line.length - 1};
    if (!take_word(rest, &record->key))
        return false;
    switch (record->kind) {
    case RECORD_CREATE:
    case RECORD_MERGE:
        return rest->length > 0;
    case RECORD_UPDATE:
        return take_word(rest, &record->field) && rest->length > 0 &&
               !memchr(record->field.bytes, '"', record->field.length) &&
               !memchr(record->field.bytes, '\\', record->field.length);
    case RECORD_REMOVE:
        return take_word(rest, &record->field) && rest->length == 0;
    case RECORD_DELETE:
        return rest->length == 0;
    }
    return false;
}

static bool copy_number(struct slice text, char copy[NUMBER_LENGTH_MAX + 1])
{
    if (text.length > NUMBER_LENGTH_MAX)
        return false;
    memcpy(copy, text.bytes, text.length);
    copy[text.length] = '\0';
    return strlen(copy) == text.length;
}

bool record_parse_time(struct slice line, int64_t previous, int64_t *time)
{
    char text[NUMBER_LENGTH_MAX + 1];
    int64_t number;
    if (line.length < 3 || (line.bytes[0] != 'T' && line.bytes[0] != 't') || line.bytes[1] != ' ' ||
        !copy_number(line, text) || !parse_integer(text + 2, &number))
        return false;
    int64_t base = line.bytes[0] == 't' ? previous : 0;
    if (base < 0 || number < -base || number >= HISTORY_TIME_LIMIT - base)
        return false;
    *time = base + number;
    return true;
}

/* Each skip_ function returns the place after what it skips, or NULL if that is malformed. */

static inline const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

static inline const char *skip_string(const char *at, const char *end)
{
    while ((at = find_byte(at + 1, end, ends_plain_text)) < end) {
        if (*at == '"')
            return at + 1;
        if (*at != '\\' || ++at == end || (unsigned char)*at < ' ')
            break;
    }
    return NULL;
}

static inline const char *skip_digits(const char *at, const char *end)
{
    const char *after = find_byte(at, end, ends_digits);
    return after > at ? after : NULL;
}

static const char *skip_number(const char *at, const char *end)
{
    at = skip_digits(at + (*at == '-'), end);
    if (at && at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at + 1 < end && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'), end);
    return at;
}

/* A list or an object as a field's value is only passed on, so only its brackets are counted. */
static const char *skip_nested(const char *at, const char *end)
{
    for (size_t depth = 0; at && at < end && *at;) {
        if (*at == '{' || *at == '[')
            depth++;
        else if ((*at == '}' || *at == ']') && --depth == 0)
            return at + 1;
        at = *at == '"' ? skip_string(at, end) : at + 1;
    }
    return NULL;
}

static const char *skip_word(const char *at, const char *end)
{
    /* The last four are not JSON, but CCTools prints its doubles with printf. */
    static const char *const words[] = {"true", "false", "null", "nan", "-nan", "inf", "-inf"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if ((size_t)(end - at) >= length && memcmp(at, words[i], length) == 0)
            return at + length;
    }
    return NULL;
}

static const char *scan_value(const char *at, const char *end, struct slice *value)
{
    at = skip_blanks(at, end);
    if (at == end)
        return NULL;
    const char *after = skip_number(at, end);
    if (!after && *at == '"')
        after = skip_string(at, end);
    else if (!after)
        after = *at == '{' || *at == '[' ? skip_nested(at, end) : skip_word(at, end);
    if (!after)
        return NULL;
    *value = (struct slice){at, (size_t)(after - at)};
    return skip_blanks(after, end);
}

static inline const char *scan_member(const char *at, const char *end, struct member *member)
{
    at = skip_blanks(at, end);
    const char *after = at < end && *at == '"' ? skip_string(at, end) : NULL;
    if (!after)
        return NULL;
    member->name = (struct slice){at + 1, (size_t)(after - at) - 2};
    at = skip_blanks(after, end);
    if (at == end || *at++ != ':')
        return NULL;
    after = skip_digits(at, end);
    if (!after || after == end || (*after != ',' && *after != '}'))
        return scan_value(at, end, &member->value);
    member->value = (struct slice){at, (size_t)(after - at)}; /* nearly all are plain counts */
    return after;
}

static inline struct member *add_member(struct members *members)
{
    if (members->count == members->capacity) {
        members->capacity = 2 * members->capacity + 16;
        members->items = xreallocarray(members->items, members->capacity, sizeof *members->items);
    }
    return &members->items[members->count++];
}

bool object_members(struct slice object, struct members *members)
{
    const char *end = object.bytes + object.length, *at = skip_blanks(object.bytes, end);
    members->count = 0;
    if (at == end || *at != '{')
        return false;
    const char *first = skip_blanks(at + 1, end);
    if (first < end && *first == '}')
        return skip_blanks(first + 1, end) == end;
    do
        at = scan_member(at + 1, end, add_member(members));
    while (at && at < end && *at == ',');
    return at && at < end && *at == '}' && skip_blanks(at + 1, end) == end;
}

bool record_members(const struct record *record, struct members *members)
{
    if (record->kind == RECORD_CREATE || record->kind == RECORD_MERGE)
        return object_members(record->json, members);
    members->count = 0;
    if (record->kind == RECORD_DELETE)
        return true;
    struct member *member = add_member(members);
    *member = (struct member){record->field, slice_of("")};
    const char *end = record->json.bytes + record->json.length;
    return record->kind == RECORD_REMOVE ||
           scan_value(record->json.bytes, end, &member->value) == end;
}

void members_free(struct members *members)
{
    free(members->items);
    *members = (struct members){0};
}

static bool is_string(struct slice value)
{
    return value.length >= 2 && value.bytes[0] == '"';
}

static struct slice unquoted(struct slice value)
{
    return is_string(value) ? (struct slice){value.bytes + 1, value.length - 2} : value;
}

bool value_number(struct slice value, double *number)
{
    value = unquoted(value);
    const char *end = value.bytes + value.length;
    if (value.length <= EXACT_DIGITS && skip_digits(value.bytes, end) == end) {
        int64_t whole = 0;
        for (const char *digit = value.bytes; digit < end; digit++)
            whole = 10 * whole + (*digit - '0');
        *number = (double)whole;
        return true;
    }
    if (slice_equal(value, slice_of("unlimited"))) {
        *number = INFINITY;
        return true;
    }
    char text[NUMBER_LENGTH_MAX + 1];
    return copy_number(value, text) && parse_real(text, number);
}

bool value_is_known(struct slice value)
{
    return value.length > 0 && !slice_equal(value, slice_of("null"));
}

void value_add_text(struct buffer *out, struct slice value)
{
    json_t *decoded = is_string(value) && memchr(value.bytes, '\\', value.length)
                          ? json_loadb(value.bytes, value.length, JSON_DECODE_ANY, NULL)
                          : NULL;
    struct slice text = decoded ? slice_of(json_string_value(decoded)) : unquoted(value);
    buffer_add(out, text.bytes, text.length);
    json_decref(decoded);
}

void value_add_quoted(struct buffer *out, struct slice text)
{
    buffer_add_char(out, '"');
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.bytes[i];
        if (byte == '"' || byte == '\\')
            buffer_add_char(out, '\\');
        if ((unsigned char)byte < ' ')
            buffer_printf(out, "\\u%04x", (unsigned)byte);
        else
            buffer_add_char(out, byte);
    }
    buffer_add_char(out, '"');
}
