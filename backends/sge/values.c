#include "backends/sge/values.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/number.h"
#include "model/cluster.h"
#include "model/tasks.h"

/* No epoch in seconds reaches this before the year 5000. */
#define LATEST_EPOCH_S INT64_C(100000000000)

bool sge_parse_limit(const char *text, int64_t *seconds)
{
    static const int64_t units_s[] = {1, 60, 3600, 86400};
    if (strcasecmp(text, "infinity") == 0) {
        *seconds = UNLIMITED;
        return true;
    }
    int64_t parts[COUNT_OF(units_s)] = {0}, fraction, sum = 0;
    size_t count = 0;
    const char *cursor = text;
    for (bool more = true; more; cursor += more) {
        if (count == COUNT_OF(parts))
            return false;
        if (*cursor && *cursor != ':' && !scan_count(&cursor, &parts[count]))
            return false;
        count++;
        more = *cursor == ':';
    }
    if (*cursor == '.' && (cursor++, !scan_count(&cursor, &fraction)))
        return false;
    if (*cursor || !*text)
        return false;
    for (size_t i = 0; i < count; i++)
        sum += min64(parts[i], TIME_LIMIT) * units_s[count - 1 - i];
    *seconds = sum < TIME_LIMIT ? sum : UNLIMITED;
    return true;
}

bool sge_parse_amount(const char *text, int64_t *amount)
{
    double real;
    if (!parse_real(text, &real))
        return false;
    *amount = real > CORES_LIMIT ? CORES_LIMIT : real < -CORES_LIMIT ? -CORES_LIMIT : (int64_t)real;
    return true;
}

bool sge_is_true(const char *text)
{
    return strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
}

double sge_unit_of(char letter)
{
    static const char letters[] = "kmgt";
    const char *found = letter ? strchr(letters, tolower((unsigned char)letter)) : NULL;
    return found ? pow(letter == *found ? 1000 : 1024, (double)(found - letters + 1)) : 1;
}

bool sge_parse_number(const char *text, double *number)
{
    int64_t seconds;
    if (sge_is_true(text) || strcasecmp(text, "false") == 0) {
        *number = sge_is_true(text);
        return true;
    }
    if (strchr(text, ':') && sge_parse_limit(text, &seconds)) {
        *number = (double)seconds;
        return true;
    }
    char *end;
    *number = strtod(text, &end);
    if (end == text || isnan(*number))
        return false;
    *number *= sge_unit_of(*end);
    end += sge_unit_of(*end) > 1;
    return !*end || *end == '(';
}

static bool scan_unsigned(const char **cursor, int64_t *number)
{
    bool wrapped = **cursor == '-';
    *cursor += wrapped;
    if (!scan_count(cursor, number) || (wrapped && -*number < INT32_MIN))
        return false;
    if (wrapped)
        *number = (uint32_t)(-*number);
    return true;
}

bool sge_parse_unsigned(const char *text, int64_t *number)
{
    return scan_unsigned(&text, number) && !*text;
}

bool sge_count_tasks(const char *text, uint32_t *count)
{
    if (count_indices(text, -1, count))
        return true;
    struct buffer list = {0};
    for (int64_t number; scan_unsigned(&text, &number); text += *text != '\0')
        buffer_printf(&list, "%" PRId64 "%.1s", number, text);
    bool good = !*text && count_indices(buffer_text(&list), -1, count);
    buffer_free(&list);
    return good;
}

int64_t sge_time(const struct runner *runner, const char *text)
{
    int64_t epoch;
    if (sge_parse_unsigned(text, &epoch)) {
        while (epoch > LATEST_EPOCH_S)
            epoch /= 1000;
        return epoch;
    }
    struct tm printed = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &printed);
    return rest && (!*rest || *rest == '.') ? runner_epoch(runner, printed) : UNKNOWN;
}

/* Wildcard expressions. */

#define OPERATORS "!&|() \t"
#define NESTING_LIMIT 1024 /* an expression has at most 2048 characters */

/* One pair of parentheses, read so far: `any | all & [!]`. As in C, & binds tighter than |. */
struct level {
    bool any, all, negated;
};

static void add_operand(struct level *level, bool value)
{
    level->all &= value != level->negated;
    level->negated = false;
}

static bool word_matches(const char *word, size_t length, const char *name, int flags)
{
    char *pattern = xstrndup(word, length);
    bool matches = fnmatch(pattern, name, flags) == 0;
    free(pattern);
    return matches;
}

static bool evaluate(const char *expression, const char *name, int flags)
{
    struct level levels[NESTING_LIMIT], *level = levels;
    *level = (struct level){.all = true};
    bool wants_operand = true;
    for (const char *at = expression; *(at += strspn(at, " \t")); at++) {
        size_t length = strcspn(at, OPERATORS);
        if (wants_operand != (length > 0 || *at == '!' || *at == '('))
            return false;
        wants_operand = length == 0 && *at != ')';
        if (length > 0) {
            add_operand(level, word_matches(at, length, name, flags));
            at += length - 1;
        } else if (*at == '!') {
            level->negated = !level->negated;
        } else if (*at == '|') {
            *level = (struct level){.any = level->any || level->all, .all = true};
        } else if (*at == '(') {
            if (++level == levels + NESTING_LIMIT)
                return false;
            *level = (struct level){.all = true};
        } else if (*at == ')') {
            if (level == levels)
                return false;
            add_operand(level - 1, level->any || level->all);
            level--;
        }
    }
    return !wants_operand && level == levels && (level->any || level->all);
}

bool sge_pattern_matches(const char *expression, const char *name)
{
    return evaluate(expression, name, 0);
}

bool sge_pattern_matches_any_case(const char *expression, const char *name)
{
    return evaluate(expression, name, FNM_CASEFOLD);
}
