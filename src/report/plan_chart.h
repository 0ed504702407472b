/* The planner's picture of cores over time. */
#ifndef GLUEQ_REPORT_PLAN_CHART_H
#define GLUEQ_REPORT_PLAN_CHART_H

#include "base/buffer.h"
#include "plan/plan.h"

/* `cpus_up` may be UNKNOWN. */
void plan_chart_add_section(struct buffer *out, const struct plan *plan, int64_t cpus_up);

#endif
