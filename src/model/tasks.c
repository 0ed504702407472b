#include "model/tasks.h"

#include "base/number.h"
#include "model/cluster.h"

/* Reads the number after `mark`, if the mark is next. */
static bool scan_marked(const char **cursor, char mark, int64_t *number)
{
    if (**cursor != mark)
        return true;
    ++*cursor;
    return scan_count(cursor, number) && *number <= UINT32_MAX;
}

bool count_indices(const char *list, int64_t floor, uint32_t *count)
{
    int64_t total = 0, throttle;
    for (bool more = true; more; list += more) {
        int64_t first, step = 1;
        if (!scan_count(&list, &first) || first > UINT32_MAX)
            return false;
        int64_t last = first;
        if (!scan_marked(&list, '-', &last) || !scan_marked(&list, ':', &step) || last < first ||
            step == 0)
            return false;
        total += (last - first) / step + 1;
        if (floor >= first)
            total -= (min64(floor, last) - first) / step + 1;
        if (total > TASKS_LIMIT)
            return false;
        more = *list == ',';
    }
    if (!scan_marked(&list, '%', &throttle) || *list)
        return false;
    *count = (uint32_t)total;
    return true;
}

uint32_t cap_cores(int64_t cores, uint32_t tasks)
{
    int64_t most = min64(CORES_LIMIT, INT64_MAX / JOB_RECORD_LIMIT / max64(tasks, 1));
    return (uint32_t)min64(cores, most);
}
