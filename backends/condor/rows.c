#include "backends/condor/rows.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"
#include "model/value.h"

int condor_skip_banner(const struct condor_rows *rows, const char *line, struct error *err)
{
    bool is_banner = rows->count == 0 && !isdigit((unsigned char)*line) && !strchr(line, '\t');
    return !*line || is_banner ? 0 : fail(err, "expected a row, found '%.80s'", line);
}

int condor_split_row(struct condor_rows *rows, char *line, char **fields, size_t count,
                     struct error *err)
{
    if (!strchr(line, '\t'))
        return condor_skip_banner(rows, line, err);
    size_t found = text_split(line, '\t', fields, count);
    if (found < count)
        return fail(err, "expected %zu fields, found %zu after '%.40s'", count, found, line);
    char *extra = strchr(fields[count - 1], '\t');
    if (extra) {
        *extra = '\0';
        rows->extra_fields = true;
    }
    rows->count++;
    return 1;
}

void condor_rows_warn(const struct condor_rows *rows, const char *program,
                      struct warnings *warnings)
{
    if (rows->extra_fields)
        warnings_add(warnings, "%s: extra fields are skipped", program);
}

int64_t condor_count(const char *text)
{
    int64_t count;
    if (!scan_count(&text, &count))
        return UNKNOWN;
    if (*text == '.')
        text += 1 + strspn(text + 1, "0123456789");
    return *text ? UNKNOWN : count;
}

const char *condor_text(const char *field)
{
    return text_equal(field, "undefined") || text_equal(field, "error") ? "" : field;
}

char *condor_lower(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}
