/* Where samples and summaries go. A fault in one costs a warning and leaves the others alone. */
#ifndef GLUEQ_METER_OUTPUTS_H
#define GLUEQ_METER_OUTPUTS_H

#include "base/buffer.h"
#include "meter/apmon.h"
#include "meter/output_file.h"
#include "meter/summary.h"

struct outputs {
    struct buffer line;
    struct output_file log, summary;
    struct apmon_relay relay;
    double summary_due_s;

    double log_bytes, summary_bytes; /* so far; of the first one */
    bool warned_of_room;
    /* The samples since the log's last line: highest levels, and rates times their seconds. */
    double unlogged[METRIC_COUNT], unlogged_count, unlogged_rate_s;
    double latest_s; /* of the sample before */
};

/* Writes a first summary, so that none of an earlier run is left. */
void outputs_open(struct outputs *outputs, const struct summary *summary);
/* The summary's last sample, and now and then the summary. `soon`: the job may be killed. */
void outputs_write(struct outputs *outputs, const struct summary *summary,
                   const struct per_core *core_load, bool soon);
/* Writes the last summary everywhere. */
void outputs_close(struct outputs *outputs, const struct summary *summary);

#endif
