/* The tables in LSF's output. Wide values shift the columns and versions add some, so rows are cut
 * at blanks and read by their header. */
#ifndef GLUEQ_BACKENDS_LSF_TABLES_H
#define GLUEQ_BACKENDS_LSF_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define LSF_COLUMNS_MAX 16
#define LSF_WORDS_MAX 64

/* Cuts a line into at most LSF_WORDS_MAX words, and gives their count. */
size_t lsf_split(char *line, char **words);

/* Set the first two members and zero the rest. */
struct lsf_table {
    const char *const *headings; /* end in NULL; the first starts the header */
    size_t required;             /* how many of them must be there */
    size_t width, rows;
    size_t positions[LSF_COLUMNS_MAX];
};

/* Gives 1 with a cell for each heading, "-" where the table lacks it; 0 if the line is no row. */
int lsf_table_read(struct lsf_table *table, char *line, const char **cells, struct error *err);
/* Fails unless there was a header and a row. */
int lsf_table_end(const struct lsf_table *table, struct error *err);

/* A count, or UNLIMITED for "-". */
int lsf_cell_limit(const char *cell, const char *heading, int64_t *limit, struct error *err);
/* A count, or 0 for "-". */
int lsf_cell_count(const char *cell, const char *heading, int64_t *count, struct error *err);
/* A load or an amount: 0.5, 8e+04, 95% as 0.95, 13G in MB. NAN for "-" and for other text. */
double lsf_parse_amount(const char *text);
/* Minutes with a fraction, as LSF prints time limits. */
bool lsf_parse_minutes(const char *text, int64_t *seconds);

/* Limits in bqueues -l and bjobs -UF are a line of headings, then a line of their values. */
enum lsf_limit {
    LSF_RUN_SECONDS,
    LSF_CPU_SECONDS,
    LSF_JOB_SLOTS,
    LSF_LEAST_SLOTS, /* these two come with the one before */
    LSF_DEFAULT_SLOTS,
    LSF_MEMORY_MB,
    LSF_OTHER_LIMIT,
    LSF_LIMIT_COUNT,
};

/* Starts zeroed. */
struct lsf_headings {
    enum lsf_limit limits[LSF_COLUMNS_MAX];
    size_t count; /* above 0 while their values are due */
};

/* Takes a line of headings, or the values that are due, into `values`; other lines are left as
 * they are. Gives 1 if it took the line. */
int lsf_read_limits(struct lsf_headings *headings, char *line, int64_t values[LSF_LIMIT_COUNT],
                    struct error *err);

#endif
