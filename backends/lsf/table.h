/* The tables of bqueues -w and bhosts -w. Wide values shift the columns and versions add some,
 * so rows are cut at blanks and read by the header. */
#ifndef GLUEQ_BACKENDS_LSF_TABLE_H
#define GLUEQ_BACKENDS_LSF_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define LSF_COLUMNS_MAX 12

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

#endif
