/* The lines of the log, as docs/dev/meter-log.md describes them. Each call replaces `out`. */
#ifndef GLUEQ_METER_LOG_LINE_H
#define GLUEQ_METER_LOG_LINE_H

#include "base/buffer.h"
#include "meter/summary.h"

/* `core_load` may be NULL. */
void log_line_of_sample(struct buffer *out, const struct job *job,
                        const struct meter_sample *sample, const struct per_core *core_load);
void log_line_of_summary(struct buffer *out, const struct summary *summary);

#endif
