#include "backends/common/dates.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"

#define TM_YEAR_BASE 1900

/* `names` holds names of three letters each. */
static bool scan_name(const char **cursor, const char *names, int *index)
{
    const char *text = *cursor;
    for (const char *name = names; *name; name += 3) {
        if (text[0] == name[0] && text[1] == name[1] && text[2] == name[2]) {
            *index = (int)((name - names) / 3);
            *cursor += 3;
            return true;
        }
    }
    return false;
}

bool scan_month(const char **cursor, int *month)
{
    return scan_name(cursor, "JanFebMarAprMayJunJulAugSepOctNovDec", month);
}

/* Moves past one or more of a character. */
static bool skip(const char **cursor, char separator)
{
    const char *start = *cursor;
    while (**cursor == separator)
        ++*cursor;
    return *cursor != start;
}

static bool scan_between(const char **cursor, int least, int most, int *number)
{
    int64_t count;
    if (!scan_count(cursor, &count) || count < least || count > most)
        return false;
    *number = (int)count;
    return true;
}

static bool scan_clock(const char **cursor, struct tm *date)
{
    if (!scan_between(cursor, 0, 23, &date->tm_hour) || !skip(cursor, ':') ||
        !scan_between(cursor, 0, 59, &date->tm_min))
        return false;
    /* LSF puts a colon after a whole date, too. */
    const char *rest = *cursor;
    if (rest[0] != ':' || rest[1] < '0' || rest[1] > '9')
        return true;
    ++*cursor;
    return scan_between(cursor, 0, 60, &date->tm_sec);
}

/* strptime() takes twenty times as long, which would double the cost of a job of LSF. */
bool scan_date(const char **cursor, struct tm *date)
{
    const char *text = *cursor;
    *date = (struct tm){.tm_year = DATE_NO_YEAR, .tm_isdst = -1};
    if (scan_name(&text, "SunMonTueWedThuFriSat", &date->tm_wday) && !skip(&text, ' '))
        return false;
    if (!scan_month(&text, &date->tm_mon) || !skip(&text, ' ') ||
        !scan_between(&text, 1, 31, &date->tm_mday) || !skip(&text, ' ') ||
        !scan_clock(&text, date))
        return false;
    *cursor = text;

    int year;
    if (skip(&text, ' ') && scan_between(&text, 1970, 9999, &year)) {
        date->tm_year = year - TM_YEAR_BASE;
        *cursor = text;
    }
    return true;
}

static bool is_leap(int tm_year)
{
    int year = tm_year + TM_YEAR_BASE;
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

void date_guess_year(struct tm *date, const struct tm *today, int days_ahead)
{
    if (date->tm_year != DATE_NO_YEAR)
        return;
    bool leap_day = date->tm_mon == 1 && date->tm_mday == 29;
    struct tm latest = *today;
    latest.tm_mday += days_ahead;
    timegm(&latest);
    bool is_later = date->tm_mon != latest.tm_mon ? date->tm_mon > latest.tm_mon
                                                  : date->tm_mday > latest.tm_mday;
    date->tm_year = latest.tm_year - is_later;
    while (leap_day && !is_leap(date->tm_year))
        date->tm_year--;
}

int64_t local_offset_s(int64_t now)
{
    struct tm clock = {0};
    localtime_r(&(time_t){(time_t)now}, &clock);
    return clock.tm_gmtoff;
}

static int print_zone(void *context)
{
    return dprintf(STDOUT_FILENO, "%lld\n", (long long)*(int64_t *)context) < 0;
}

static int read_zone(void *context, char *line, struct error *err)
{
    int64_t offset_s;
    if (!parse_integer(line, &offset_s) || offset_s <= -DAY_S || offset_s >= DAY_S)
        return fail(err, "bad offset '%.40s'", line);
    *(int64_t *)context = offset_s;
    return 0;
}

struct command time_zone_command(int64_t now, int64_t *offset_s)
{
    static const char *const argv[] = {"the time zone", NULL};
    *offset_s = local_offset_s(now);
    return (struct command){argv, .need = COMMAND_OPTIONAL, .on_line = read_zone,
                            .context = offset_s, .in_child = print_zone};
}
