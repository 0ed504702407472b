#include "base/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

#define DIGITS "0123456789"
/* Leaves room to add a duration or size to others of its kind. */
#define LARGEST_QUANTITY 1e18

static const struct {
    int64_t seconds;
    const char *spellings[6];
} time_units[] = {
    {604800, {"w", "week", "weeks"}},
    {86400, {"d", "day", "days"}},
    {3600, {"h", "hr", "hrs", "hour", "hours"}},
    {60, {"m", "min", "mins", "minute", "minutes"}},
    {1, {"s", "sec", "secs", "second", "seconds"}},
};

bool parse_count(const char *text, int64_t limit, int64_t *count)
{
    int64_t value;
    if (!scan_count(&text, &value) || *text || value > limit)
        return false;
    *count = value;
    return true;
}

bool parse_integer(const char *text, int64_t *integer)
{
    if (!parse_count(text + (*text == '-' || *text == '+'), INT64_MAX, integer))
        return false;
    if (*text == '-')
        *integer = -*integer;
    return true;
}

bool parse_real(const char *text, double *real)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || text[strspn(text, DIGITS "+-.eE")] || !isfinite(value))
        return false;
    *real = value;
    return true;
}

bool parse_clock_duration(const char *text, int64_t *seconds)
{
    int64_t days = 0, total = 0, part;
    if (!scan_count(&text, &total))
        return false;
    bool has_days = *text == '-';
    if (has_days) {
        days = total;
        text++;
        if (!scan_count(&text, &total))
            return false;
    }
    if (days > UINT32_MAX || total > UINT32_MAX * INT64_C(60))
        return false;

    int colons = 0;
    for (; *text == ':' && colons < 2; colons++) {
        text++;
        if (!scan_count(&text, &part) || part > UINT32_MAX)
            return false;
        total = total * 60 + part;
    }
    if (*text == '.')
        text += 1 + strspn(text + 1, DIGITS);
    if (*text || (has_days && colons < 2))
        return false;
    *seconds = days * 86400 + total;
    return true;
}

/* Digits with an optional fraction, and the blanks after them. */
static bool scan_decimal(const char **cursor, double *value)
{
    int64_t whole;
    if (!scan_count(cursor, &whole))
        return false;
    double scale = 1;
    *value = (double)whole;
    if (**cursor == '.')
        while (isdigit((unsigned char)*++*cursor)) {
            scale /= 10;
            *value += (**cursor - '0') * scale;
        }
    *cursor += strspn(*cursor, " ");
    return true;
}

/* The unit's seconds, or 0. */
static int64_t scan_time_unit(const char **cursor)
{
    const char *word = *cursor;
    while (isalpha((unsigned char)**cursor))
        ++*cursor;
    size_t length = (size_t)(*cursor - word);
    for (size_t i = 0; i < COUNT_OF(time_units); i++)
        for (const char *const *name = time_units[i].spellings; *name; name++)
            if (strlen(*name) == length && strncasecmp(*name, word, length) == 0)
                return time_units[i].seconds;
    return 0;
}

bool parse_duration(const char *text, int64_t *seconds)
{
    if (strchr(text, ':') != strrchr(text, ':') || !text[strspn(text, DIGITS)])
        return parse_clock_duration(text, seconds);

    double total = 0, amount;
    while (*text) {
        if (!scan_decimal(&text, &amount))
            return false;
        int64_t unit = scan_time_unit(&text);
        total += amount * (double)unit;
        if (unit == 0 || total > LARGEST_QUANTITY / 1e6)
            return false;
        text += strspn(text, " ");
    }
    *seconds = (int64_t)(total + 0.5); /* NOLINT(bugprone-incorrect-roundings): not negative */
    return true;
}

bool parse_size(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "kmgtp";
    double amount;
    if (!scan_decimal(&text, &amount))
        return false;
    const char *prefix = *text ? strchr(prefixes, tolower((unsigned char)*text)) : NULL;
    if (prefix) {
        amount *= (double)(INT64_C(1024) << 10 * (prefix - prefixes));
        text += strcasecmp(text + 1, "ib") == 0 ? 2 : 1;
    }
    if ((*text && strcasecmp(text, "b") != 0) || amount > LARGEST_QUANTITY)
        return false;
    *bytes = (int64_t)amount;
    return true;
}

struct duration_text format_duration(int64_t seconds)
{
    size_t unit = 1; /* people count long waits in days, not weeks */
    while (time_units[unit].seconds > 1 && seconds < time_units[unit].seconds)
        unit++;
    int64_t major = seconds / time_units[unit].seconds, rest = seconds % time_units[unit].seconds;

    struct duration_text out;
    int length =
        snprintf(out.text, sizeof out.text, "%" PRId64 "%s", major, time_units[unit].spellings[0]);
    if (rest > 0 && rest >= time_units[unit + 1].seconds)
        snprintf(out.text + length, sizeof out.text - (size_t)length, " %" PRId64 "%s",
                 rest / time_units[unit + 1].seconds, time_units[unit + 1].spellings[0]);
    return out;
}
