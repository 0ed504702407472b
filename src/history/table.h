/* Every series and its fields at one moment: what a checkpoint holds, and what a log changes. */
#ifndef GLUEQ_HISTORY_TABLE_H
#define GLUEQ_HISTORY_TABLE_H

#include "history/record.h"
#include "history/roster.h"

#define SERIES_FIELDS_MAX 4096

struct series;

/* Starts zeroed. */
struct table {
    struct roster series;
};

/* An empty series, in place of any that has the key. */
struct series *table_create(struct table *table, struct slice key) NEVER_NULL;
/* An empty value removes the field. False if the series has SERIES_FIELDS_MAX others. */
bool series_set(struct series *series, struct slice name, struct slice value);
/* JSON, or empty. */
struct slice table_value(const struct table *table, struct slice key, struct slice name);
void table_free(struct table *table);

enum table_result {
    TABLE_APPLIED,
    TABLE_NO_SERIES,
    TABLE_TOO_MANY_FIELDS
};

enum table_result table_apply(struct table *table, const struct record *record,
                              const struct members *members);

/* Adds the lines that turn one table into the other. */
void table_add_changes(struct buffer *out, const struct table *from, const struct table *to);
/* Adds a C line for each series, and a D line for each that only `from` has. */
void table_add_restatement(struct buffer *out, const struct table *from, const struct table *to);

void table_add_checkpoint(struct buffer *out, const struct table *table);
/* Fills an empty table. False if the text is no checkpoint; the table then stays empty. */
bool table_load_checkpoint(struct table *table, struct slice text);

#endif
