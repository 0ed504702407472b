/* Tables for people, through libsmartcols. Cells are made safe for a terminal. */
#ifndef GLUEQ_FORMAT_TABLE_H
#define GLUEQ_FORMAT_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "advice/job_verdict.h"
#include "base/buffer.h"

#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_RESET "\033[0m"

struct table_column {
    const char *heading;
    bool right; /* aligned so */
};

struct table;

struct table *table_new(const struct table_column *columns, size_t count, bool colour) NEVER_NULL;
/* Fills the next cell; a full row is followed by a new one. `colour` may be NULL. */
void table_text(struct table *table, const char *colour, const char *format, ...) PRINTF_LIKE(3);
/* These two show UNKNOWN as "-" and UNLIMITED as "unlimited". */
void table_count(struct table *table, int64_t count);
void table_duration(struct table *table, int64_t seconds);
/* Adds the table to `out` and frees it. */
void table_finish(struct table *table, struct buffer *out);

/* Such as 62.5 GiB. */
static inline struct amount_text describe_megabytes(int64_t megabytes)
{
    return describe_bytes((double)megabytes * (1 << 20));
}

#endif
