/* The lines of the log, as docs/meter-log.md describes them. Each call replaces `out`. */
#ifndef GLUEQ_METER_RECORD_H
#define GLUEQ_METER_RECORD_H

#include "base/buffer.h"
#include "meter/summary.h"

void record_sample(struct buffer *out, const struct booking *booking, const struct sample *sample,
                   const struct per_core *core_load);
void record_summary(struct buffer *out, const struct summary *summary);

#endif
