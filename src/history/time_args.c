#include "history/time_args.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "base/number.h"
#include "history/record.h"

#define TIME_FORMS "epoch seconds, YYYY-MM-DD[-HH[-MM[-SS]]] or ISO 8601"
#define DIGITS "0123456789"

static bool skip(const char **text, const char *any_of)
{
    if (!**text || !strchr(any_of, **text))
        return false;
    ++*text;
    return true;
}

/* Reads up to `width` digits, and at least one. */
static bool scan_digits(const char **text, int width, int limit, int *value)
{
    const char *start = *text;
    for (*value = 0; *text - start < width && isdigit((unsigned char)**text); ++*text)
        *value = 10 * *value + (**text - '0');
    return *text > start && *value <= limit;
}

static bool scan_date(const char **text, struct tm *date)
{
    bool basic = strspn(*text, DIGITS) == 8; /* 20250301T120000Z */
    bool valid = scan_digits(text, 4, 9999, &date->tm_year) && (basic || skip(text, "-")) &&
                 scan_digits(text, 2, 12, &date->tm_mon) && (basic || skip(text, "-")) &&
                 scan_digits(text, 2, 31, &date->tm_mday);
    date->tm_year -= 1900;
    date->tm_mon--;
    struct tm normal = *date;
    timegm(&normal);
    return valid && normal.tm_mday == date->tm_mday && normal.tm_mon == date->tm_mon;
}

static bool scan_clock(const char **text, const char *separator, struct tm *date)
{
    bool basic = *separator == ':' && strspn(*text, DIGITS) > 2;
    if (!scan_digits(text, 2, 24, &date->tm_hour))
        return false;
    int *parts[] = {&date->tm_min, &date->tm_sec};
    size_t count = 0;
    while (count < 2 && (basic ? isdigit((unsigned char)**text) != 0 : skip(text, separator)))
        if (!scan_digits(text, 2, 59, parts[count++]))
            return false;
    if (count == 2 && skip(text, ".,"))
        *text += strspn(*text, DIGITS);
    return date->tm_hour < 24 || date->tm_min + date->tm_sec == 0;
}

static bool parse_zone(const char *text, int64_t *east_s)
{
    text += strspn(text, " ");
    *east_s = 0;
    if (!*text || strcasecmp(text, "Z") == 0 || strcasecmp(text, "UTC") == 0)
        return true;
    int sign = *text == '-' ? -1 : 1, hours, minutes = 0;
    if (!skip(&text, "+-") || !scan_digits(&text, 2, 23, &hours))
        return false;
    if ((skip(&text, ":") || *text) && !scan_digits(&text, 2, 59, &minutes))
        return false;
    *east_s = sign * (hours * INT64_C(3600) + minutes * INT64_C(60));
    return !*text;
}

static bool parse_date_and_time(const char *text, int64_t *time)
{
    struct tm date = {0};
    int64_t east_s;
    if (!scan_date(&text, &date))
        return false;
    const char *separator = *text == '-' ? "-" : ":";
    if (*text && isdigit((unsigned char)text[1]) && skip(&text, "-Tt ") &&
        !scan_clock(&text, separator, &date))
        return false;
    if (!parse_zone(text, &east_s))
        return false;
    *time = timegm(&date) - east_s;
    return true;
}

static bool parse_time(const char *text, int64_t *time)
{
    return (parse_count(text, INT64_MAX, time) || parse_date_and_time(text, time)) && *time >= 0 &&
           *time < HISTORY_TIME_LIMIT;
}

int time_arg_parse(const char *text, int64_t *time, struct error *err)
{
    return parse_time(text, time) ? 0 : fail(err, "bad time '%s': use " TIME_FORMS, text);
}

static bool parse_length(const char *text, int64_t *seconds)
{
    static const char letters[] = "+smhdwy";
    static const int64_t units_s[] = {1, 1, 60, 3600, DAY_S, 7 * DAY_S, 365 * DAY_S + DAY_S / 4};
    const char *letter = *text ? strchr(letters, *text) : NULL;
    if (!letter || !parse_count(text + 1, HISTORY_TIME_LIMIT, seconds))
        return false;
    *seconds *= units_s[letter - letters];
    return true;
}

int time_arg_parse_end(const char *text, int64_t start, int64_t *end, struct error *err)
{
    int64_t length_s;
    if (parse_length(text, &length_s))
        *end = start + length_s;
    else if (!parse_time(text, end))
        return fail(err, "bad end '%s': use a duration (+180 s180 m45 h8 d16 w3 y2), " TIME_FORMS,
                    text);
    if (*end > HISTORY_TIME_LIMIT)
        return fail(err, "the end '%s' is after the year 9999", text);
    return *end > start ? 0 : fail(err, "the end '%s' is not after the start", text);
}
