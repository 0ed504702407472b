/* The output of -af:t: a row for each ClassAd, with tabs between its values. */
#ifndef GLUEQ_BACKENDS_CONDOR_ROWS_H
#define GLUEQ_BACKENDS_CONDOR_ROWS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Starts zeroed. */
struct condor_rows {
    size_t count;
    bool extra_fields;
};

/* For a line that is no row. Fails unless it is blank, or a banner before the first row. */
int condor_skip_banner(const struct condor_rows *rows, const char *line, struct error *err);
/* Gives 1 with `count` fields, or 0 for a line that is skipped. */
int condor_split_row(struct condor_rows *rows, char *line, char **fields, size_t count,
                     struct error *err);
/* Warns of what was skipped. */
void condor_rows_warn(const struct condor_rows *rows, const char *program,
                      struct warnings *warnings);

/* A count, which may come as a real. UNKNOWN for undefined, error and all else. */
int64_t condor_count(const char *text);

/* "" for undefined and error. */
const char *condor_text(const char *field);
/* Changes the text in place: the names of groups, limits and knobs ignore case. */
char *condor_lower(char *text);

#endif
