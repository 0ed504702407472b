#include "backends/slurm/values.h"

#include <ctype.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "model/cluster.h"

int slurm_split(char *line, char **fields, size_t count, struct error *err)
{
    size_t found = text_split(line, '|', fields, count);
    if (found == count)
        return 0;
    for (size_t i = 1; i < found; i++)
        fields[i][-1] = '|';
    return fail(err, "expected %zu fields between '|', found '%.120s'", count, line);
}

int slurm_count(const char *text, const char *what, int64_t limit, int64_t *count,
                struct error *err)
{
    return parse_count(text, limit, count) ? 0 : fail(err, "bad %s '%.80s'", what, text);
}

/* Slurm has many words for no value: N/A, n/a, NOT_SET, Unknown, None, Partition_Limit.
 * squeue says INVALID for a limit above a year. */
static bool is_word(const char *text)
{
    return isalpha((unsigned char)*text);
}

int slurm_time_limit(const char *text, int64_t *seconds, struct error *err)
{
    if (is_word(text))
        *seconds =
            !strcasecmp(text, "infinite") || !strcasecmp(text, "unlimited") ? UNLIMITED : UNKNOWN;
    else if (!parse_clock_duration(text, seconds))
        return fail(err, "bad time limit '%.80s'", text);
    return 0;
}

/* sbatch --begin takes any time, and squeue prints -1 for one beyond the calendar. */
int slurm_time(const char *text, int64_t *time, struct error *err)
{
    int64_t printed = UNKNOWN;
    if (!is_word(text) && !parse_integer(text, &printed))
        return fail(err, "bad time '%.80s'", text);
    *time = printed < 0 ? UNKNOWN : min64(printed, TIME_LIMIT);
    return 0;
}
