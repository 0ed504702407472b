#include "backends/lsf/table.h"

#include "base/number.h"
#include "base/text.h"
#include "model/value.h"

#define WORDS_MAX 64
#define ABSENT SIZE_MAX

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
    char *words[WORDS_MAX];
    size_t count = 0;
    while (count < WORDS_MAX && (words[count] = text_next_word(&line, " \t")))
        count++;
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
