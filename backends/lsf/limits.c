#include "backends/lsf/limits.h"

#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "model/cluster.h"

#define WORDS_MAX ((size_t)LSF_HEADINGS_MAX * 4)

bool lsf_parse_minutes(const char *text, int64_t *seconds)
{
    double minutes;
    if (!parse_real(text, &minutes) || minutes < 0 || minutes * 60 > (double)TIME_LIMIT)
        return false;
    *seconds = (int64_t)(minutes * 600 + 5) / 10;
    return true;
}

static enum lsf_limit limit_named(const char *heading)
{
    if (text_equal(heading, "RUNLIMIT"))
        return LSF_RUN_SECONDS;
    if (text_equal(heading, "CPULIMIT"))
        return LSF_CPU_SECONDS;
    if (text_equal(heading, "PROCLIMIT") || text_equal(heading, "TASKLIMIT"))
        return LSF_JOB_SLOTS;
    return text_equal(heading, "MEMLIMIT") ? LSF_MEMORY_MB : LSF_OTHER_LIMIT;
}

static bool read_headings(struct lsf_headings *headings, char *line)
{
    if (line[strspn(line, " ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] || !strstr(line, "LIMIT"))
        return false;
    for (char *word; headings->count < LSF_HEADINGS_MAX && (word = text_next_word(&line, " "));)
        headings->limits[headings->count++] = limit_named(word);
    return true;
}

static bool is_number(const char *word)
{
    return *word >= '0' && *word <= '9';
}

/* A number, and the words after it: 16, or 250 G, or 2880.0 min of MODEL. */
struct quantity {
    const char *number, *unit;
};

static size_t split_quantities(char *line, struct quantity *quantities)
{
    size_t count = 0;
    for (char *word; count < WORDS_MAX && (word = text_next_word(&line, " \t"));) {
        if (text_equal(word, "of"))
            text_next_word(&line, " \t"); /* a host or model, whose name may start with a digit */
        else if (is_number(word) || count == 0)
            quantities[count++] = (struct quantity){word, ""};
        else if (!*quantities[count - 1].unit)
            quantities[count - 1].unit = word;
    }
    return count;
}

static bool parse_limit(enum lsf_limit limit, const struct quantity *quantity, int64_t *value)
{
    if (limit == LSF_RUN_SECONDS || limit == LSF_CPU_SECONDS)
        return text_starts_with(quantity->unit, "min") &&
               lsf_parse_minutes(quantity->number, value);
    if (limit == LSF_JOB_SLOTS)
        return parse_count(quantity->number, UINT32_MAX, value);
    char size[64];
    int64_t bytes;
    snprintf(size, sizeof size, "%.40s%.1s", quantity->number, quantity->unit);
    *value = *quantity->unit && parse_size(size, &bytes) ? bytes >> 20 : UNKNOWN;
    return true;
}

/* Values do not line up with their headings, so they are matched in order. */
static int read_values(struct lsf_headings *headings, char *line, int64_t *values,
                       struct error *err)
{
    struct quantity quantities[WORDS_MAX];
    size_t count = split_quantities(line, quantities), wanted = headings->count, at = 0;
    headings->count = 0;
    if (count < wanted)
        return fail(err, "expected %zu limits under their headings, found %zu", wanted, count);
    size_t spare = count - wanted;
    for (size_t i = 0; i < wanted; i++, at++) {
        enum lsf_limit limit = headings->limits[i];
        if (limit == LSF_JOB_SLOTS) { /* [minimum [default]] maximum */
            at += spare;
            spare = 0;
        }
        if (!parse_limit(limit, &quantities[at], &values[limit]))
            return fail(err, "bad limit '%.40s %.20s'", quantities[at].number, quantities[at].unit);
    }
    return 1;
}

int lsf_read_limits(struct lsf_headings *headings, char *line, int64_t values[LSF_LIMIT_COUNT],
                    struct error *err)
{
    return headings->count > 0 ? read_values(headings, line, values, err)
                               : read_headings(headings, line);
}
