#include "model/job_name.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

struct job_name job_name_parse(const char *name)
{
    struct job_name parsed = {.base_length = strcspn(name, "_[."), .throttle = UNLIMITED};
    const char *list = name + parsed.base_length;
    list += *list == '_' || *list == '.';
    list += *list == '[';
    parsed.indices = list;
    if (isdigit((unsigned char)*list))
        parsed.indices_length = strspn(list, "0123456789,-:%");

    const char *throttle = memchr(list, '%', parsed.indices_length);
    int64_t most;
    const char *digits = throttle ? throttle + 1 : "";
    if (scan_count(&digits, &most) && most > 0)
        parsed.throttle = most;
    return parsed;
}

static enum name_match match_index(struct job_name record, uint32_t tasks, int64_t index,
                                   uint32_t *nth)
{
    char *list = xstrndup(record.indices, record.indices_length);
    uint32_t all, from_it, after_it;
    bool whole = count_indices(list, -1, &all) && all == tasks &&
                 count_indices(list, index - 1, &from_it) && count_indices(list, index, &after_it);
    free(list);
    /* Tasks that are alike may go by the name of the first. */
    int64_t first = 0;
    if (!whole)
        return tasks > 1 && !(scan_count(&record.indices, &first) && index < first) ? MATCH_ARRAY
                                                                                    : MATCH_NONE;
    if (from_it == after_it)
        return MATCH_NONE;
    *nth = all - from_it;
    return MATCH_EXACT;
}

enum name_match job_name_match(const struct cluster *cluster, size_t job, const char *typed,
                               uint32_t *nth)
{
    const char *name = cluster_job_detail(cluster, job).name;
    struct job_name wanted = job_name_parse(typed), record = job_name_parse(name);
    *nth = 0;
    if (text_equal(typed, name))
        return MATCH_EXACT;
    if (text_equal(typed, cluster->jobs[job].id))
        return MATCH_JOB;
    if (wanted.base_length != record.base_length || memcmp(typed, name, wanted.base_length) != 0)
        return MATCH_NONE;
    int64_t index;
    if (!scan_count(&wanted.indices, &index))
        return wanted.indices_length == 0 ? MATCH_JOB : MATCH_NONE;
    return match_index(record, cluster->jobs[job].tasks, index, nth);
}
