/* The series that glueq keeps: their keys and their fields. */
#ifndef GLUEQ_HISTORY_SERIES_H
#define GLUEQ_HISTORY_SERIES_H

#include "history/series_table.h"
#include "model/snapshot.h"

#define HISTORY_DIRECTORY "history" /* in the state directory */
#define HISTORY_CLUSTER_KEY "cluster"
/* A field of the cluster: the longest silence that is no gap, if that is not the default. */
#define HISTORY_GAP_FIELD "gap"
#define HISTORY_DEFAULT_GAP_S 900

/* "queue:NAME", or with a VO "vo:QUEUE:VO", for the caller to free. */
char *history_key(const char *queue, const char *vo) NEVER_NULL;

/* Fills an empty table. Unknown figures are left out. */
void history_tabulate(struct series_table *table, const struct snapshot *snapshot, int64_t gap_s,
                      struct warnings *warnings);

#endif
