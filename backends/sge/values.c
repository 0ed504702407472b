#include "backends/sge/values.h"

#include <inttypes.h>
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
