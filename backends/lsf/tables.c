#include "backends/lsf/tables.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "model/cluster.h"

#define ABSENT SIZE_MAX

size_t lsf_split(char *line, char **words)
{
    size_t count = 0;
    while (count < LSF_WORDS_MAX && (words[count] = text_next_word(&line, " \t")))
        count++;
    return count;
}

static int read_header(struct lsf_table *table, char *const *words, size_t count, struct error *err)
{
    for (size_t i = 0; table->headings[i]; i++) {
        table->positions[i] = ABSENT;
        for (size_t at = count; at-- > 0;)
            if (text_equal(words[at], table->headings[i]))
                table->positions[i] = at;
        if (table->positions[i] == ABSENT && i < table->required)
            return fail(err, "the header has no column %s", table->headings[i]);
    }
    table->width = count;
    return 0;
}

int lsf_table_read(struct lsf_table *table, char *line, const char **cells, struct error *err)
{
    char *words[LSF_WORDS_MAX];
    size_t count = lsf_split(line, words);
    if (count == 0)
        return 0;
    if (table->width == 0) /* a busy LSF prints messages before its answer */
        return text_equal(words[0], table->headings[0]) ? read_header(table, words, count, err) : 0;
    if (count < table->width)
        return fail(err, "expected %zu columns, found %zu in the row of '%.80s'", table->width,
                    count, words[0]);
    for (size_t i = 0; table->headings[i]; i++)
        cells[i] = table->positions[i] < count ? words[table->positions[i]] : "-";
    table->rows++;
    return 1;
}

int lsf_table_end(const struct lsf_table *table, struct error *err)
{
    if (table->width == 0)
        return fail(err, "found no header that starts with %s", table->headings[0]);
    return table->rows > 0 ? 0 : fail(err, "found no row under the header");
}

int lsf_cell_limit(const char *cell, const char *heading, int64_t *limit, struct error *err)
{
    *limit = UNLIMITED;
    if (text_equal(cell, "-") || parse_count(cell, UINT32_MAX, limit))
        return 0;
    return fail(err, "bad %s '%.40s'", heading, cell);
}

int lsf_cell_count(const char *cell, const char *heading, int64_t *count, struct error *err)
{
    int result = lsf_cell_limit(cell, heading, count, err);
    if (*count == UNLIMITED)
        *count = 0;
    return result;
}

double lsf_parse_amount(const char *text)
{
    static const char units[] = "KMGTP";
    char *end;
    text += *text == '*'; /* marks a load that is beyond a threshold */
    double amount = strtod(text, &end);
    if (end == text || !isfinite(amount))
        return NAN;
    if (!*end)
        return amount;
    if (*end == '%')
        return amount / 100;
    const char *unit = strchr(units, *end & ~0x20);
    return unit && *unit ? ldexp(amount, 10 * (int)(unit - units - 1)) : NAN;
}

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
    for (char *word; headings->count < LSF_COLUMNS_MAX && (word = text_next_word(&line, " "));)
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
    for (char *word; count < LSF_WORDS_MAX && (word = text_next_word(&line, " \t"));) {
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
    struct quantity quantities[LSF_WORDS_MAX];
    size_t count = split_quantities(line, quantities), wanted = headings->count, at = 0;
    headings->count = 0;
    if (count < wanted)
        return fail(err, "expected %zu limits under their headings, found %zu", wanted, count);
    size_t spare = count - wanted;
    for (size_t i = 0; i < wanted; i++, at++) {
        enum lsf_limit limit = headings->limits[i];
        if (limit == LSF_JOB_SLOTS) { /* [minimum [default]] maximum */
            if (!parse_limit(limit, &quantities[at], &values[LSF_LEAST_SLOTS]) ||
                !parse_limit(limit, &quantities[at + (spare > 1)], &values[LSF_DEFAULT_SLOTS]) ||
                spare == 0)
                values[LSF_LEAST_SLOTS] = values[LSF_DEFAULT_SLOTS] = 1;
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
