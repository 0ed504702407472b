/* The charts of the last day, week and month. */
#ifndef GLUEQ_REPORT_HISTORY_CHARTS_H
#define GLUEQ_REPORT_HISTORY_CHARTS_H

#include "model/snapshot.h"
#include "report/trend.h"

/* `trend` is NULL where no history is kept. The snapshot, if any, names the queues to offer. */
void history_charts_add_section(struct buffer *out, const struct trend *trend,
                                const struct snapshot *snapshot);

#endif
