/* Every series and its fields at one moment: what a checkpoint holds, and what a log changes. */
#ifndef GLUEQ_HISTORY_SERIES_TABLE_H
#define GLUEQ_HISTORY_SERIES_TABLE_H

#include "history/record.h"
#include "history/series_map.h"
#include "model/snapshot.h"

#define SERIES_FIELDS_MAX 4096

struct series;

/* Starts zeroed. */
struct series_table {
    struct series_map series;
};

/* An empty series, in place of any that has the key. */
struct series *series_table_create(struct series_table *table, struct slice key) NEVER_NULL;
/* An empty value removes the field. False if the series has SERIES_FIELDS_MAX others. */
bool series_set(struct series *series, struct slice name, struct slice value);
/* JSON, or empty. */
struct slice series_table_value(const struct series_table *table, struct slice key,
                                struct slice name);
void series_table_free(struct series_table *table);

enum series_table_result {
    TABLE_APPLIED,
    TABLE_NO_SERIES,
    TABLE_TOO_MANY_FIELDS
};

enum series_table_result series_table_apply(struct series_table *table, const struct record *record,
                                            const struct members *members);

/* Fills an empty table with the cluster's series, and of every other only the listed fields. */
void series_table_copy_fields(struct series_table *to, const struct series_table *from,
                              const char *const *fields);

/* Adds the lines that turn one table into the other. */
void series_table_add_changes(struct buffer *out, const struct series_table *from,
                              const struct series_table *to);
/* Adds a C line for each series, and a D line for each that only `from` has. */
void series_table_add_restatement(struct buffer *out, const struct series_table *from,
                                  const struct series_table *to);

void series_table_add_checkpoint(struct buffer *out, const struct series_table *table);
/* Fills an empty table. False if the text is no checkpoint; the table then stays empty. */
bool series_table_load_checkpoint(struct series_table *table, struct slice text);

/* The series that glueq keeps: their keys and their fields. */

#define HISTORY_CLUSTER_KEY "cluster"
/* A field of the cluster: the longest silence that is no gap, if that is not the default. */
#define HISTORY_GAP_FIELD "gap"
#define HISTORY_DEFAULT_GAP_S 900

/* "queue:NAME", or with a VO "vo:QUEUE:VO", for the caller to free. */
char *history_key(const char *queue, const char *vo) NEVER_NULL;

/* Fills an empty table. Unknown figures are left out. */
void history_tabulate(struct series_table *table, const struct snapshot *snapshot, int64_t gap_s,
                      struct warnings *warnings);
/* Waits move with the clock. So that they cost no line in every sample, `table` takes over each
 * that `stored` has to within 5%, or 5 s. A wait of 0 is exact. */
void history_keep_close_waits(struct series_table *table, const struct series_table *stored);

#endif
